/* SPDX-License-Identifier: MIT */
/*
 * A drainer is the thread that empties one buffer's rings for one group of CPUs. It sleeps until a
 * batch of sub-buffers is full or the flush period ends. All that it modifies is in this struct or
 * belongs to its rings, so drainers share no lock and no cache line. Its buffer owns it.
 */
#ifndef WISP_CONSUMERD_DRAIN_DRAINER_H
#define WISP_CONSUMERD_DRAIN_DRAINER_H

#include <pthread.h>

#include "common/base/memory.h"
#include "consumerd/drain/bulk.h"
#include "core/shm.h"

struct drainer {
	struct buffer *buffer;
	u32 group;
	VECTOR(u32) rings;

	pthread_mutex_t lock; /* covers its rings' readers and streams */
	u8 *scratch;
	struct disk_latency latency;
	u64 peak_usage;
	u64 next_sweep; /* for the source's `tend` */

	pthread_t thread;
	int wake_fd;
	int watch_fd;
	bool polls; /* some of its CPUs are isolated, and so left out of the watch */
	bool started;
	bool leaving;
} __aligned(WISP_CACHE_LINE);

/* From the control thread. A drainer without rings starts no thread. */
int drainer_start(struct drainer *drainer);
void drainer_dismiss(struct drainer *drainer); /* tells it to end, without waiting */
void drainer_stop(struct drainer *drainer);
void drainer_wake(struct drainer *drainer);

/* The most bytes that any of its rings holds unread. */
u64 drainer_usage(const struct drainer *drainer);

/* In nanoseconds: how often each of the channel's rings is emptied, however little it holds. */
struct channel;
u64 drainer_flush_period(const struct channel *channel);

#endif
