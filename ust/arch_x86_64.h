/* SPDX-License-Identifier: MIT */
/* ust/arch.h for x86-64, where stores are seen in order, so the ring's barriers cost nothing. */
#ifndef WISP_UST_ARCH_X86_64_H
#define WISP_UST_ARCH_X86_64_H

static inline long arch_system_call(long number, long a, long b, long c, long d, long e, long f)
{
	register long r10 asm("r10") = d;
	register long r8 asm("r8") = e;
	register long r9 asm("r9") = f;

	asm volatile("syscall"
		     : "+a"(number)
		     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
		     : "rcx", "r11", "memory");
	return number;
}

/* The child runs exit(function(argument)) on @stack, as the first of its frames. */
static inline long arch_clone(int (*function)(void *), uintptr_t stack, long flags, void *argument,
			      void *parent_id, void *storage, void *child_id)
{
	register void *r10 asm("r10") = child_id;
	register void *r8 asm("r8") = storage;
	register void *r9 asm("r9") = function;
	long result = SYS_clone;

	asm volatile("syscall\n\t"
		     "testq	%%rax, %%rax\n\t"
		     "jnz	1f\n\t"
		     "xorl	%%ebp, %%ebp\n\t"
		     "movq	%%rbx, %%rdi\n\t"
		     "call	*%%r9\n\t"
		     "movl	%%eax, %%edi\n\t"
		     "movl	%[exit], %%eax\n\t"
		     "syscall\n"
		     "1:"
		     : "+a"(result)
		     : "D"(flags), "S"(stack), "d"(parent_id), "r"(r10), "r"(r8), "r"(r9),
		       "b"(argument), [exit] "i"(SYS_exit)
		     : "rcx", "r11", "cc", "memory");
	return result;
}

#define ARCH_AUDIT AUDIT_ARCH_X86_64
#define ARCH_READLINK SYS_readlink
#define ARCH_STRICT_MODE_STOPS_CLOCK true /* rdtsc faults there, in the vDSO too */
#define ARCH_VDSO_TELLS_CPU true

#define ARCH_READS_COUNTERS true

static inline u64 arch_read_counter(u32 number)
{
	u64 low, high;

	asm volatile("rdpmc" : "=a"(low), "=d"(high) : "c"(number));
	return high << 32 | low;
}

/* clang-format off */
#ifdef WISP_INJECT
/* Counts down without changing the flags, and restores rcx. */
#define STEP(instruction) \
	instruction "\n\t" \
	"movq	%%rcx, %%xmm14\n\t" \
	"movq	wisp_inject_countdown@GOTPCREL(%%rip), %%rcx\n\t" \
	"movq	(%%rcx), %%xmm15\n\t" \
	"pcmpeqd %%xmm13, %%xmm13\n\t" \
	"paddq	%%xmm13, %%xmm15\n\t" \
	"movq	%%xmm15, (%%rcx)\n\t" \
	"movq	%%xmm15, %%rcx\n\t" \
	"jrcxz	77f\n\t" \
	"jmp	78f\n" \
	"77:	int3\n" \
	"78:	movq	%%xmm14, %%rcx\n\t"
#define STEP_CLOBBERS "xmm13", "xmm14", "xmm15",
#endif

/* The descriptor, the abort handler with its signature, and the three checks. Uses rax. */
#define SEQUENCE_BEGIN \
	SEQUENCE_DESCRIPTOR \
	".pushsection __rseq_failure, \"ax\"\n\t" \
	".byte	0x0f, 0xb9, 0x3d\n\t" /* ud1, with the signature as its operand */ \
	".long	%c[signature]\n" \
	"8:	jmp	%l[aborted]\n\t" \
	".popsection\n\t" \
	"leaq	9b(%%rip), %%rax\n\t" \
	"movq	%%rax, 8(%[rseq])\n" \
	"1:\t" \
	STEP("movl	%[cpu], %%eax") \
	STEP("cmpl	%%eax, 4(%[rseq])") \
	STEP("jne	%l[aborted]") \
	STEP("movq	%[current], %%rax") \
	STEP("movl	(%%rax), %%eax") \
	STEP("cmpl	%%eax, %[generation]") \
	STEP("jne	%l[aborted]") \
	STEP("cmpq	%[count], (%[ring])") \
	STEP("jne	%l[aborted]")

/* The mark, and the commit. Uses rax and rcx. */
#define SEQUENCE_END \
	STEP("leaq	1(%[count]), %%rcx") \
	STEP("leal	(%%rcx, %%rcx), %%eax") \
	STEP("andl	$2, %%eax") \
	STEP("movq	%[head], 8(%[ring], %%rax, 8)") \
	STEP("movq	%[time], 16(%[ring], %%rax, 8)") \
	"movq	%%rcx, (%[ring])\n" \
	"2:"

#define CHECK_OPERANDS(commit) \
	[signature] "i"(RSEQ_SIG), [rseq] "r"((commit)->rseq), [cpu] "rm"((commit)->cpu), \
	[current] "rm"((commit)->current_generation), [generation] "rm"((commit)->generation), \
	[ring] "r"((commit)->ring), [count] "r"((commit)->count)
#define SEQUENCE_OPERANDS(commit, mark) \
	CHECK_OPERANDS(commit), [head] "r"((mark).head), [time] "r"((mark).time)

/*
 * Copies at least one word. Uses rax and rcx.
 *
 * These are plain stores on purpose. Non-temporal ones (movnti) would keep records out of the
 * program's cache, but the commit then needs an sfence, and a probe takes over eight times as long.
 * Prefetching ahead of the head, with prefetchw or prefetchnta, makes a probe about 4% slower and
 * does not improve its worst times.
 */
#define COPY_WORDS(to, from, size) \
	STEP("xorl	%%ecx, %%ecx") \
	"3:\t" \
	STEP("movq	(" from ", %%rcx), %%rax") \
	STEP("movq	%%rax, 5(" to ", %%rcx)") \
	STEP("addl	$8, %%ecx") \
	STEP("cmpl	" size ", %%ecx") \
	STEP("jb	3b")

static __always_inline bool arch_commit_fast(const struct commit *commit, u8 *at, u64 header,
					     const void *context, u32 context_size,
					     const void *fields, u32 size, struct wisp_mark mark)
{
	if (!context_size) {
		asm goto(SEQUENCE_BEGIN
			 STEP("movq	%[header], (%[at])")
			 COPY_WORDS("%[at]", "%[fields]", "%[size]")
			 SEQUENCE_END
			 : : SEQUENCE_OPERANDS(commit, mark), [at] "r"(at), [header] "r"(header),
			     [fields] "r"(fields), [size] "rm"(size)
			 : STEP_CLOBBERS "rax", "rcx", "cc", "memory" : aborted);
		return true;
	}
	asm goto(SEQUENCE_BEGIN
		 STEP("movq	%[header], %%rax")
		 STEP("movq	%%rax, (%[at])")
		 STEP("xorl	%%ecx, %%ecx")
		 "4:\t" /* the context, sixteen bytes at a time */
		 STEP("movups	(%[context], %%rcx), %%xmm0")
		 STEP("movups	%%xmm0, 5(%[at], %%rcx)")
		 STEP("addl	$16, %%ecx")
		 STEP("cmpl	%[context_size], %%ecx")
		 STEP("jb	4b")
		 COPY_WORDS("%[after]", "%[fields]", "%[size]")
		 SEQUENCE_END
		 : : SEQUENCE_OPERANDS(commit, mark), [at] "r"(at), [header] "rm"(header),
		     [context] "r"(context), [context_size] "rm"(context_size),
		     [after] "r"(at + context_size), [fields] "r"(fields), [size] "rm"(size)
		 : STEP_CLOBBERS "rax", "rcx", "xmm0", "cc", "memory" : aborted);
	return true;
aborted:
	return false;
}

static __always_inline bool arch_commit_hit(const struct commit *commit, u64 *hits_at, u64 hits,
					    struct wisp_figures *figures_at,
					    struct wisp_figures figures)
{
	asm goto(SEQUENCE_BEGIN
		 STEP("cmpq	%[hits], (%[hits_at])")
		 STEP("jne	%l[aborted]")
		 STEP("movq	%[sum], (%[at])")
		 STEP("movq	%[min], 8(%[at])")
		 STEP("movq	%[max], 16(%[at])")
		 STEP("leaq	1(%[hits]), %%rax")
		 "movq	%%rax, (%[hits_at])\n"
		 "2:"
		 : : CHECK_OPERANDS(commit), [hits_at] "r"(hits_at), [hits] "r"(hits),
		     [at] "r"(figures_at), [sum] "r"(figures.sum), [min] "r"(figures.min),
		     [max] "r"(figures.max)
		 : STEP_CLOBBERS "rax", "cc", "memory" : aborted);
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
		 STEP("movq	%[seal], %%rsi")
		 STEP("movq	%[seal_at], %%rdi")
		 STEP("movdqu	(%%rsi), %%xmm0")
		 STEP("movdqu	16(%%rsi), %%xmm1")
		 STEP("movdqu	%%xmm0, (%%rdi)")
		 STEP("movdqu	%%xmm1, 16(%%rdi)")
		 STEP("movq	%[at], %%rdi")
		 STEP("movq	%[pieces], %%rdx")
		 "3:\t" /* each piece: rsi is its source, ecx what is left of it */
		 STEP("movq	(%%rdx), %%rsi")
		 STEP("movl	8(%%rdx), %%ecx")
		 STEP("imull	$0x01010101, 12(%%rdx), %%eax")
		 STEP("movd	%%eax, %%xmm2")
		 STEP("pshufd	$0, %%xmm2, %%xmm2")
		 "4:\t" /* sixteen bytes at a time */
		 STEP("cmpl	$16, %%ecx")
		 STEP("jb	5f")
		 STEP("movdqu	(%%rsi), %%xmm0")
		 STEP("pxor	%%xmm1, %%xmm1")
		 STEP("pcmpeqb	%%xmm0, %%xmm1")
		 STEP("pand	%%xmm2, %%xmm1")
		 STEP("por	%%xmm1, %%xmm0")
		 STEP("movdqu	%%xmm0, (%%rdi)")
		 STEP("addq	$16, %%rsi")
		 STEP("addq	$16, %%rdi")
		 STEP("subl	$16, %%ecx")
		 STEP("jmp	4b")
		 "5:\t" /* then one at a time */
		 STEP("subl	$1, %%ecx")
		 STEP("jb	6f")
		 STEP("movzbl	(%%rsi), %%eax")
		 STEP("testl	%%eax, %%eax")
		 STEP("cmovzl	12(%%rdx), %%eax")
		 STEP("movb	%%al, (%%rdi)")
		 STEP("incq	%%rsi")
		 STEP("incq	%%rdi")
		 STEP("jmp	5b")
		 "6:\t"
		 STEP("addq	$16, %%rdx")
		 STEP("cmpq	%[end], %%rdx")
		 STEP("jb	3b")
		 SEQUENCE_END
		 : : SEQUENCE_OPERANDS(commit, mark), [seal_at] "rm"(seal_at), [seal] "rm"(seal),
		     [at] "rm"(at), [pieces] "rm"(pieces), [end] "rm"(end)
		 : STEP_CLOBBERS "rax", "rcx", "rdx", "rsi", "rdi", "xmm0", "xmm1", "xmm2", "cc",
		   "memory" : aborted);
	return true;
aborted:
	return false;
}
/* clang-format on */

#endif
