/* SPDX-License-Identifier: MIT */
/* A channel's counts of drained and lost events. Each group of CPUs has its own cache line. */
#ifndef WISP_CONSUMERD_DRAIN_TALLY_H
#define WISP_CONSUMERD_DRAIN_TALLY_H

#include "core/ring.h"

/* Every member is a u64, since they are added as an array. */
struct totals {
	u64 events;
	u64 lost;
	u64 bytes;
	u64 gaps;		 /* of unknown size */
	u64 unwritten;		 /* packets that the sink refused */
	u64 lost_wanted;	 /* without a writer: those of `lost` that had passed the filters */
	u64 overwritten_subbufs; /* before they were drained; LTTng calls them lost packets */
};

struct tally {
	struct totals totals;
} __aligned(WISP_CACHE_LINE);

/* One for each group. The caller frees them. */
struct tally *tallies_new(void);

/* From any thread. */
void totals_add(struct totals *totals, struct totals more);
struct totals tallies_sum(const struct tally *tallies);

#endif
