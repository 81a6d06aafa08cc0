/* SPDX-License-Identifier: MIT */
/* The code at a probe site, for <wisp/probe.h>. Nothing here is for programs to use. */
#ifndef WISP_PROBE_SITE_H
#define WISP_PROBE_SITE_H

#include <wisp/probe-abi.h>

#define WISP_INLINE_ \
	static __inline__ __attribute__((always_inline, unused, no_instrument_function))
#define WISP_RARE_ static __attribute__((noinline, cold, unused, no_instrument_function))

#ifdef __cplusplus
#define WISP_CAST_(type, value) static_cast<type>(value)
#define WISP_ADDRESS_(pointer) reinterpret_cast<uintptr_t>(pointer)
#else
#define WISP_CAST_(type, value) ((type)(value))
#define WISP_ADDRESS_(pointer) ((uintptr_t)(pointer))
#endif

/* clang-format off */

/* Through the GOT: in a program that is not PIE, the linker turns a plain weak symbol into 0. */
#if defined(__x86_64__) && defined(__LP64__)
#define WISP_FIND_LIBRARY_(to) \
	__asm__(".weak wisp_refresh\n\t{movq wisp_refresh@GOTPCREL(%%rip), %0|" \
		"mov %0, qword ptr [rip + wisp_refresh@GOTPCREL]}" : "=r"(to))
/* Readers of notes know only AT&T's syntax, even under -masm=intel. */
#define WISP_SDT_PLACE_(name) "%c[" #name "]({|%%}%[wisp_base])"
#elif defined(__aarch64__)
#define WISP_FIND_LIBRARY_(to) \
	__asm__(".weak wisp_refresh\n\tadrp %0, :got:wisp_refresh\n\t" \
		"ldr %0, [%0, :got_lo12:wisp_refresh]" : "=r"(to))
#define WISP_SDT_PLACE_(name) "[%[wisp_base], %c[" #name "]]"
#else
#error "wisp's probes are for x86-64 and arm64"
#endif

/*
 * A no-op, and the note that tells gdb, perf and bpftrace where it is. The "?" puts the note in
 * its function's section group, so that the linker drops it with a repeated inline function.
 */
#define WISP_SDT_NOTE_(provider, name, semaphore, arguments) \
	"7701:	nop\n" \
	"	.ifndef _.stapsdt.base\n" \
	"	.pushsection .stapsdt.base, \"aG\", \"progbits\", .stapsdt.base, comdat\n" \
	"	.weak _.stapsdt.base\n" \
	"	.hidden _.stapsdt.base\n" \
	"_.stapsdt.base: .space 1\n" \
	"	.size _.stapsdt.base, 1\n" \
	"	.popsection\n" \
	"	.endif\n" \
	"	.pushsection .note.stapsdt, \"?\", \"note\"\n" \
	"	.balign 4\n" \
	"	.4byte 8, 7703f - 7702f, 3\n" \
	"	.asciz \"stapsdt\"\n" \
	"7702:	.8byte 7701b, _.stapsdt.base, " semaphore "\n" \
	"	.asciz \"" provider "\", \"" name "\"\n" \
	arguments \
	"	.byte 0\n" \
	"7703:	.balign 4\n" \
	"	.popsection\n"

/* clang-format on */

WISP_RARE_ int wisp_ask_library_(struct wisp_event *event, void (*prepare)(void))
{
	int (*refresh)(struct wisp_event *);

	WISP_FIND_LIBRARY_(refresh);
	if (refresh && prepare)
		prepare();
	if (refresh)
		return refresh(event);
	__atomic_store_n(&event->state, event->first_generation, __ATOMIC_RELAXED);
	return 0;
}

/*
 * Whether the library, or another tracer through @semaphore, wants the event. @prepare, if there
 * is one, writes the description before the library reads it.
 */
WISP_INLINE_ int wisp_wanted_(struct wisp_event *event, const volatile uint16_t *semaphore,
			      void (*prepare)(void))
{
	uint32_t now = __atomic_load_n(__atomic_load_n(&event->generation, __ATOMIC_RELAXED),
				       __ATOMIC_RELAXED);
	uint64_t state = __atomic_load_n(&event->state, __ATOMIC_RELAXED);

	if (__builtin_expect(((state ^ now) | *semaphore) == 0, 1))
		return 0;
	/* Loading these again costs less here than keeping them would cost a probe that is off. */
	state = __atomic_load_n(&event->state, __ATOMIC_RELAXED);
	if (__builtin_expect(WISP_CAST_(uint32_t, state) == now && state >> 32, 1))
		return 1;
	return (state != now && wisp_ask_library_(event, prepare)) || *semaphore;
}

WISP_INLINE_ void wisp_emit_(struct wisp_event *event, const void *arguments)
{
	if (__atomic_load_n(&event->state, __ATOMIC_ACQUIRE) >> 32)
		__atomic_load_n(&event->emit, __ATOMIC_RELAXED)(event, arguments);
}

#endif
