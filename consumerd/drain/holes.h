/* SPDX-License-Identifier: MIT */
/*
 * A hole is an interval in which events were lost before they reached a ring, such as in perf's
 * buffer. Each ring has a list of them, which its drainer stores with the next records. Any thread
 * may call these. Zeroed memory is an empty list.
 */
#ifndef WISP_CONSUMERD_DRAIN_HOLES_H
#define WISP_CONSUMERD_DRAIN_HOLES_H

#include <pthread.h>

#include "common/base/memory.h"

struct hole {
	u64 begin; /* on the session's clock */
	u64 end;
	u64 lost;
	bool uncounted; /* an unknown number is missing too */
};

typedef VECTOR(struct hole) hole_list;

struct holes {
	pthread_mutex_t lock;
	hole_list list;	    /* in time order, and apart */
	bool pending;	    /* the list has some; this may be read without the lock */
	hole_list reported; /* by earlier snapshots, in order; under the drainer's lock */
};

/* Joins those that overlap and, when there are too many, the two that are nearest. */
void holes_add(struct holes *holes, struct hole hole);
/* Leaves none. The caller frees the result. */
hole_list holes_take(struct holes *holes);

/*
 * A ring that overwrites keeps its records after a snapshot, so later snapshots repeat its holes.
 * Readers recognise a repeat by its end and count, so these are never joined. When there are too
 * many, the oldest become one gap. The caller holds the drainer's lock.
 */
void holes_remember(struct holes *holes, const hole_list *list);
void holes_forget_before(struct holes *holes, u64 time);

static inline bool holes_pending(const struct holes *holes)
{
	return READ_ONCE(holes->pending);
}

#endif
