/* SPDX-License-Identifier: MIT */
/*
 * Drains several sub-buffers in one direct write, which copies almost nothing and leaves nothing in
 * the page cache. They stay in use until the disk has them, so this is only for a ring with room to
 * wait. In a burst, or behind a slow disk, the drainer writes through the page cache instead.
 *
 * In bench/'s `write` benchmark, direct writes of four sub-buffers take a fifth of the CPU time of
 * writev(), and less than half that of direct writes of one. io_uring, direct or not, and
 * vmsplice() with splice() all cost more. Direct I/O is chosen for CPU time: it is not the fastest
 * to the disk.
 */
#ifndef WISP_CONSUMERD_DRAIN_BULK_H
#define WISP_CONSUMERD_DRAIN_BULK_H

#include "core/port.h"

struct drainer;

/* How long a drainer's direct writes have blocked. */
struct disk_latency {
	u64 stall_ns; /* the slowest recent write */
	u64 stalled_at;
	u64 cached_until; /* no direct writes until then: a ring was filling too fast */
};

/* Under the drainer's lock. Returns how many of the ring's spans it has stored. */
u32 bulk_drain(struct drainer *drainer, u32 ring, bool all, u64 horizon);

#endif
