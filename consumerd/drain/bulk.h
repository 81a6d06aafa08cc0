/* SPDX-License-Identifier: MIT */
/*
 * The cheap way out of a ring: several sub-buffers in one direct write, which copies nothing and
 * leaves nothing in the page cache. But they stay taken until the disk has them, so it is only for
 * a ring that can wait. In a burst, or behind a slow disk, the page cache takes up the slack.
 */
#ifndef WISP_CONSUMERD_DRAIN_BULK_H
#define WISP_CONSUMERD_DRAIN_BULK_H

#include "core/port.h"

struct drainer;

/* What a drainer has learnt of its disk. */
struct pace {
	u64 stall_ns; /* its slowest write of late */
	u64 stalled_at;
	u64 hurry_until; /* one of its rings could not wait, so none may hold it up */
};

/* Under the drainer's lock. Returns how many of the ring's spans it has stored. */
u32 bulk_drain(struct drainer *drainer, u32 ring, bool all, u64 horizon);

#endif
