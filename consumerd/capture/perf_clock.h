/* SPDX-License-Identifier: MIT */
/*
 * From perf's timestamps to a session's. perf cannot stamp in cycles, but CLOCK_MONOTONIC_RAW is a
 * straight line in them. Two readings of both give that line, and each record lies between the two.
 */
#ifndef WISP_CONSUMERD_CAPTURE_PERF_CLOCK_H
#define WISP_CONSUMERD_CAPTURE_PERF_CLOCK_H

#include <time.h>

#include "core/port.h"

struct perf_instant {
	u64 perf;
	u64 session;
};

struct perf_clock {
	bool cycles; /* otherwise the session's clock is CLOCK_MONOTONIC, and so is perf's */
	struct perf_instant first, last;
	double slope;
};

void perf_clock_start(struct perf_clock *clock, bool cycles);

/* The clock that perf events must use. */
static inline clockid_t perf_clock_id(const struct perf_clock *clock)
{
	return clock->cycles ? CLOCK_MONOTONIC_RAW : CLOCK_MONOTONIC;
}

/* Call it before each batch of records. Returns perf's time now. */
u64 perf_clock_update(struct perf_clock *clock);

static inline u64 perf_clock_convert(const struct perf_clock *clock, u64 time)
{
	return clock->last.session + (s64)((s64)(time - clock->last.perf) * clock->slope);
}

#endif
