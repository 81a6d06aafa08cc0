/* SPDX-License-Identifier: MIT */
/*
 * ust/arch.h for arm64, where other CPUs may see stores in any order. The barriers of core/ring.h:
 *
 *	A	the commit is a store-release.
 *	B	the check of the count is a load-acquire. That cannot pass this CPU's last
 *		store-release, the commit before, and no store of this record can pass it.
 *		After a seal there is a barrier of its own.
 */
#ifndef WISP_UST_ARCH_ARM64_H
#define WISP_UST_ARCH_ARM64_H

static inline long arch_system_call(long number, long a, long b, long c, long d, long e, long f)
{
	register long x8 asm("x8") = number;
	register long x0 asm("x0") = a, x1 asm("x1") = b, x2 asm("x2") = c;
	register long x3 asm("x3") = d, x4 asm("x4") = e, x5 asm("x5") = f;

	asm volatile("svc 0"
		     : "+r"(x0)
		     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
		     : "memory");
	return x0;
}

/* The child runs exit(function(argument)) on @stack, as the first of its frames. */
static inline long arch_clone(int (*function)(void *), uintptr_t stack, long flags, void *argument,
			      void *parent_id, void *storage, void *child_id)
{
	register long x8 asm("x8") = SYS_clone, x0 asm("x0") = flags, x1 asm("x1") = stack;
	register void *x2 asm("x2") = parent_id, *x3 asm("x3") = storage, *x4 asm("x4") = child_id;
	register void *x5 asm("x5") = function, *x6 asm("x6") = argument;

	asm volatile("svc	0\n\t"
		     "cbnz	x0, 1f\n\t"
		     "mov	x29, 0\n\t"
		     "mov	x0, x6\n\t"
		     "blr	x5\n\t"
		     "mov	x8, %[exit]\n\t"
		     "svc	0\n"
		     "1:"
		     : "+r"(x0)
		     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5),
		       "r"(x6), [exit] "i"(SYS_exit)
		     : "memory");
	return x0;
}

#define ARCH_AUDIT AUDIT_ARCH_AARCH64
#define ARCH_READLINK SYS_readlinkat
#define ARCH_STRICT_MODE_STOPS_CLOCK false
#define ARCH_VDSO_TELLS_CPU false

/* The kernel keeps programs from the hardware's counters unless root changes a setting. */
#define ARCH_READS_COUNTERS false
#define arch_read_counter(number) 0ULL

/* clang-format off */
#ifdef WISP_INJECT
/* Counts down without changing the flags. */
#define STEP(instruction) \
	instruction "\n\t" \
	"adrp	x16, :got:wisp_inject_countdown\n\t" \
	"ldr	x16, [x16, :got_lo12:wisp_inject_countdown]\n\t" \
	"ldr	x17, [x16]\n\t" \
	"sub	x17, x17, 1\n\t" \
	"str	x17, [x16]\n\t" \
	"cbnz	x17, 77f\n\t" \
	"brk	0\n" \
	"77:\t"
#define STEP_CLOBBERS "x16", "x17",
#endif

/* The descriptor, the abort handler with its signature, and the three checks. Uses x9 to x11. */
#define SEQUENCE_BEGIN \
	SEQUENCE_DESCRIPTOR \
	".pushsection __rseq_failure, \"ax\"\n\t" \
	".inst	%c[signature]\n" /* a brk */ \
	"8:	b	%l[aborted]\n\t" \
	".popsection\n\t" \
	"adrp	x9, 9b\n\t" \
	"add	x9, x9, :lo12:9b\n\t" \
	"str	x9, [%[rseq], 8]\n" \
	"1:\t" \
	STEP("ldr	w9, [%[rseq], 4]") \
	STEP("ldr	w10, [%[current]]") \
	STEP("ldar	x11, [%[ring]]") /* Barrier B. */ \
	STEP("cmp	w9, %w[cpu]")	 /* if any of the three differs, abort */ \
	STEP("ccmp	w10, %w[generation], 0, eq") \
	STEP("ccmp	x11, %[count], 0, eq") \
	STEP("b.ne	%l[aborted]")

/* ring->mark[(count + 1) & 1] = mark, and the commit. Uses x9 and x10. */
#define SEQUENCE_END \
	STEP("add	x9, %[count], 1") \
	STEP("and	x10, x9, 1") \
	STEP("add	x10, %[ring], x10, lsl 4") \
	STEP("stp	%[head], %[time], [x10, 8]") \
	"stlr	x9, [%[ring]]\n" /* Barrier A. */ \
	"2:"

#define CHECK_OPERANDS(commit) \
	[signature] "i"(RSEQ_SIG_CODE), [rseq] "r"((commit)->rseq), [cpu] "r"((commit)->cpu), \
	[current] "r"((commit)->current_generation), [generation] "r"((commit)->generation), \
	[ring] "r"((commit)->ring), [count] "r"((commit)->count)
#define SEQUENCE_OPERANDS(commit, mark) \
	CHECK_OPERANDS(commit), [head] "r"((mark).head), [time] "r"((mark).time)

#define SEQUENCE_CLOBBERS STEP_CLOBBERS "x9", "x10", "x11", "cc", "memory"

/* Copies at least one word. Uses x9 and x10. */
#define COPY_WORDS(to, from, size) \
	STEP("mov	x9, 0") \
	"3:\t" \
	STEP("ldr	x10, [" from ", x9]") \
	STEP("str	x10, [" to ", x9]") \
	STEP("add	x9, x9, 8") \
	STEP("cmp	w9, " size) \
	STEP("b.lo	3b")

static __always_inline bool arch_commit_fast(const struct commit *commit, u8 *at, u64 header,
					     const void *context, u32 context_size,
					     const void *fields, u32 size, struct wisp_mark mark)
{
	u8 *body = at + WISP_SHORT_HEADER_SIZE;

	if (!context_size) {
		asm goto(SEQUENCE_BEGIN
			 STEP("str	%[header], [%[at]]")
			 COPY_WORDS("%[body]", "%[fields]", "%w[size]")
			 SEQUENCE_END
			 : : SEQUENCE_OPERANDS(commit, mark), [at] "r"(at), [header] "r"(header),
			     [body] "r"(body), [fields] "r"(fields), [size] "r"(size)
			 : SEQUENCE_CLOBBERS : aborted);
		return true;
	}
	asm goto(SEQUENCE_BEGIN
		 STEP("str	%[header], [%[at]]")
		 COPY_WORDS("%[body]", "%[context]", "%w[context_size]")
		 COPY_WORDS("%[after]", "%[fields]", "%w[size]")
		 SEQUENCE_END
		 : : SEQUENCE_OPERANDS(commit, mark), [at] "r"(at), [header] "r"(header),
		     [body] "r"(body), [context] "r"(context), [context_size] "r"(context_size),
		     [after] "r"(body + context_size), [fields] "r"(fields), [size] "r"(size)
		 : SEQUENCE_CLOBBERS : aborted);
	return true;
aborted:
	return false;
}

static __always_inline bool arch_commit_hit(const struct commit *commit, u64 *hits_at, u64 hits,
					    struct wisp_figures *figures_at,
					    struct wisp_figures figures)
{
	asm goto(SEQUENCE_BEGIN
		 STEP("ldar	x9, [%[hits_at]]") /* As barrier B. */
		 STEP("cmp	x9, %[hits]")
		 STEP("b.ne	%l[aborted]")
		 STEP("stp	%[sum], %[min], [%[at]]")
		 STEP("str	%[max], [%[at], 16]")
		 STEP("add	x9, x9, 1")
		 "stlr	x9, [%[hits_at]]\n" /* As barrier A. */
		 "2:"
		 : : CHECK_OPERANDS(commit), [hits_at] "r"(hits_at), [hits] "r"(hits),
		     [at] "r"(figures_at), [sum] "r"(figures.sum), [min] "r"(figures.min),
		     [max] "r"(figures.max)
		 : SEQUENCE_CLOBBERS : aborted);
	return true;
aborted:
	return false;
}

static __always_inline bool arch_commit_pieces(const struct commit *commit,
					       struct wisp_seal *seal_at,
					       const struct wisp_seal *seal, u8 *at,
					       const struct record_piece *pieces,
					       const struct record_piece *end, struct wisp_mark mark)
{
	asm goto(SEQUENCE_BEGIN
		 STEP("cmp	%[seal_at], %[seal]") /* if (seal_at != seal) *seal_at = *seal */
		 STEP("b.eq	7f")
		 STEP("ldp	x9, x10, [%[seal]]")
		 STEP("ldp	x11, x12, [%[seal], 16]")
		 STEP("stp	x9, x10, [%[seal_at]]")
		 STEP("stp	x11, x12, [%[seal_at], 16]")
		 STEP("dmb	ishst") /* Barrier B. */
		 "7:\t"
		 STEP("mov	x9, %[at]")
		 STEP("mov	x10, %[pieces]")
		 "3:\t" /* each piece: x11 is its source, w12 what is left of it, w13 its filler */
		 STEP("ldp	w12, w13, [x10, 8]")
		 STEP("ldr	x11, [x10], 16")
		 STEP("dup	v2.16b, w13")
		 "4:\t" /* sixteen bytes at a time */
		 STEP("cmp	w12, 16")
		 STEP("b.lo	5f")
		 STEP("ldr	q0, [x11], 16")
		 STEP("cmeq	v1.16b, v0.16b, 0")
		 STEP("bit	v0.16b, v2.16b, v1.16b")
		 STEP("str	q0, [x9], 16")
		 STEP("sub	w12, w12, 16")
		 STEP("b	4b")
		 "5:\t" /* then one at a time */
		 STEP("cbz	w12, 6f")
		 STEP("ldrb	w14, [x11], 1")
		 STEP("cmp	w14, 0")
		 STEP("csel	w14, w13, w14, eq")
		 STEP("strb	w14, [x9], 1")
		 STEP("sub	w12, w12, 1")
		 STEP("b	5b")
		 "6:\t"
		 STEP("cmp	x10, %[end]")
		 STEP("b.lo	3b")
		 SEQUENCE_END
		 : : SEQUENCE_OPERANDS(commit, mark), [seal_at] "r"(seal_at), [seal] "r"(seal),
		     [at] "r"(at), [pieces] "r"(pieces), [end] "r"(end)
		 : SEQUENCE_CLOBBERS, "x12", "x13", "x14", "v0", "v1", "v2" : aborted);
	return true;
aborted:
	return false;
}
/* clang-format on */

#endif
