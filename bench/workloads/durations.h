/* SPDX-License-Identifier: MIT */
/* A histogram of durations: exact below 256, and within 1% above. Each worker owns one. */
#ifndef WISP_BENCH_DURATIONS_H
#define WISP_BENCH_DURATIONS_H

#include "core/port.h"

#define DURATION_BITS 7 /* kept, after the leading one */

struct durations {
	u64 counts[(64 - DURATION_BITS + 1) << DURATION_BITS];
};

static inline void durations_add(struct durations *durations, u64 duration)
{
	u32 dropped = 63 - __builtin_clzll(duration | 1 << DURATION_BITS) - DURATION_BITS;

	durations->counts[(dropped << DURATION_BITS) + (duration >> dropped)]++;
}

static inline void durations_merge(struct durations *into, const struct durations *from)
{
	for (size_t i = 0; i < ARRAY_SIZE(into->counts); i++)
		into->counts[i] += from->counts[i];
}

/* The least duration that this share of all do not exceed, or 0 if there are none. */
static inline u64 durations_quantile(const struct durations *durations, double share)
{
	u64 total = 0, below = 0;
	u32 bucket = 0, dropped;

	for (size_t i = 0; i < ARRAY_SIZE(durations->counts); i++)
		total += durations->counts[i];
	while ((below += durations->counts[bucket]) < share * total)
		bucket++;
	dropped = max(bucket >> DURATION_BITS, 1U) - 1;
	return (u64)(bucket - (dropped << DURATION_BITS)) << dropped;
}

#endif
