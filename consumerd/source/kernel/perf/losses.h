/* SPDX-License-Identifier: MIT */
/*
 * What perf failed to give, and when. An interval may be longer than the truth, but never shorter.
 * Times here are perf's.
 *
 * PERF_RECORD_LOST says when a ring was full, but its count includes user copies and news of tasks.
 * Each event's own count tells those apart, but includes all up to the moment when it is read:
 *
 *   ring      ... record |  full  | LOST(5) record ... record |  full  | LOST(3) ...
 *   counts                                        read here: 6 samples and 2 others
 *
 * So what is read waits as undated, and each LOST takes as many as it counts.
 */
#ifndef WISP_CONSUMERD_SOURCE_KERNEL_PERF_LOSSES_H
#define WISP_CONSUMERD_SOURCE_KERNEL_PERF_LOSSES_H

#include "core/port.h"

struct perf_link;

/* One CPU's. */
struct ring_losses {
	u64 last_record;
	u64 dated_until; /* no loss before this is left undated */
	u64 undated_samples, undated_others;
	u64 dated_early; /* ahead of the LOST that will count them */
	u64 others_lost; /* by the ring's owner, as last read */
	u32 throttled;	 /* events, if `throttled_since` */
	u64 throttled_since, last_throttle;
};

/* Since when something has been missing on every CPU, with no gap marked for it yet; or 0. */
struct open_gaps {
	u64 forks_since, forks_until; /* and the last moment at which one may have been hidden */
	u64 threads_since;	      /* some lack the events that they should have inherited */
};

void losses_start(struct perf_link *link);
void losses_take_overflow(struct perf_link *link, u32 cpu, u64 count, u64 time);
void losses_take_throttle(struct perf_link *link, u32 cpu, bool throttled, u64 time);
/* After each drain. With @final, losses are counted to the last. */
void losses_settle(struct perf_link *link, bool final);

/* For when a thread has begun or ceased to lack events. */
void losses_review_threads(struct perf_link *link, u64 time);
/* Marks the gaps that go on, as far as the last drain. */
void losses_mark_open_gaps(struct perf_link *link);

#endif
