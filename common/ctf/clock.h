/* SPDX-License-Identifier: MIT */
/*
 * A session's one clock: the cycle counter where the kernel itself trusts it, and otherwise
 * CLOCK_MONOTONIC. Read it with wisp_now(clock->cycles).
 */
#ifndef WISP_COMMON_CTF_CLOCK_H
#define WISP_COMMON_CTF_CLOCK_H

#include "core/cycles.h"

struct ctf_clock {
	bool cycles;
	u64 frequency;
	s64 epoch_ns; /* the wall time at which it read 0 */
	u64 created;  /* what it read when it was set up */
};

bool ctf_cycles_trusted(void);

/* What the clock and another read at one instant, to convert between them. */
struct clock_instant {
	u64 ticks;
	u64 other_ns;
};

struct clock_instant ctf_clock_compare(bool cycles, clockid_t other);

/*
 * The counter's frequency is the slope of a line against CLOCK_MONOTONIC_RAW, from the first call
 * of either function on. Call the first early, or the second waits a few milliseconds.
 */
void ctf_clock_start_measuring(void);
struct ctf_clock ctf_clock_make(bool cycles);

/* Ties it to the wall clock anew, after that was set. */
void ctf_clock_resample(struct ctf_clock *clock);

#endif
