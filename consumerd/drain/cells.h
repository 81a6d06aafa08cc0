/* SPDX-License-Identifier: MIT */
/*
 * A buffer whose rings hold cells (core/tally.h). It has no place in the trace. Its drainers write
 * what each cell has gained, as a row, to a second buffer, which is an ordinary one:
 *
 *   count:EVENT(KEY..., hits[, VALUE_sum, VALUE_min, VALUE_max[, VALUE_bucket]])
 *
 * The source declares its events as ever, and the rows' types follow from those.
 */
#ifndef WISP_CONSUMERD_DRAIN_CELLS_H
#define WISP_CONSUMERD_DRAIN_CELLS_H

#include "consumerd/drain/buffer.h"
#include "core/timers.h"

#define COUNTS_FOLDER "counts"

struct cell_ring {
	VECTOR(struct cell_seen) seen; /* for each cell of the open sub-buffer */
	u64 count, lost;	       /* the ring's, as last read */
	u64 read_at;
	struct wisp_hints *hints; /* if the daemon counts */
};

struct cells {
	struct buffer *rows;
	struct cell_ring *rings;
	struct wisp_timers *timers; /* if the daemon counts */

	pthread_mutex_t lock; /* over the next two */
	struct map classes;
	u32 class_count;
};

/* For buffer_create() and buffer_destroy(). */
int cells_open(struct buffer *buffer);
void cells_close(struct buffer *buffer);

/* Under the drainer's lock. Unless @all, it leaves the cells that may still change. */
void cells_drain(struct drainer *drainer, bool all);
/* Whether a trigger's ring has a cell that was not read yet. */
bool cells_are_due(const struct buffer *buffer, u32 ring);

/*
 * Counts a hit in a buffer that made its own rings, as buffer_write() would write it. The rest is
 * as for wisp_draft().
 */
void cells_count(struct buffer *buffer, u32 ring, u16 id, const struct wisp_tally *tally,
		 struct wisp_timing *timing, struct wisp_cell *draft, u32 key_size);

#endif
