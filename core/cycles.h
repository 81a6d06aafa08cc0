/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The two clocks that a session can have, as user space reads them. */
#ifndef WISP_CORE_CYCLES_H
#define WISP_CORE_CYCLES_H

#include <time.h>

#include "core/port.h"

#ifdef __x86_64__

/*
 * There is no fence, so the read may pass earlier loads, and two CPUs' events can swap by about
 * the time of a cache miss. bench/bench_clock.py looks for that.
 */
static __always_inline u64 wisp_cycles(void)
{
	u64 low, high;

	asm volatile("rdtsc" : "=a"(low), "=d"(high) : : "memory");
	return high << 32 | low;
}

/* In Hz, as the firmware states it, or 0. */
static inline u64 wisp_cycles_stated_frequency(void)
{
	return 0;
}

#else

/*
 * Without the barrier, the counter may be read any time ahead. Where it has errata, the kernel
 * traps the read and corrects it. CLOCK_MONOTONIC is a system call there, so this is still faster.
 */
static __always_inline u64 wisp_cycles(void)
{
	u64 count;

	asm volatile("isb; mrs %0, cntvct_el0" : "=r"(count) : : "memory");
	return count;
}

static inline u64 wisp_cycles_stated_frequency(void)
{
	u64 frequency;

	asm("mrs %0, cntfrq_el0" : "=r"(frequency));
	return frequency;
}

#endif

static inline u64 wisp_monotonic(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static __always_inline u64 wisp_now(bool cycles)
{
	return cycles ? wisp_cycles() : wisp_monotonic();
}

#endif
