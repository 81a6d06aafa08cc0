/* SPDX-License-Identifier: MIT */
/*
 * Moves records from a buffer's rings to a writer: continuously, or after a crash.
 * The caller holds the lock of each drainer whose rings are read.
 */
#ifndef WISP_CONSUMERD_DRAIN_DRAIN_H
#define WISP_CONSUMERD_DRAIN_DRAIN_H

#include "consumerd/drain/buffer.h"

/* Moves finished sub-buffers to the writer; with @all, every committed record. */
void drain_group(struct drainer *drainer, bool all);
/* Every committed record of every group. */
void drain_all(struct buffer *buffer);

/* As buffer_lose_between(), for an unknown number of events. It needs no lock. */
void drain_note_gap_between(struct buffer *buffer, u32 ring, u64 begin, u64 end);

/* Stores what a killed daemon left in @ring. The times are as for ring_take_over(). */
void drain_abandoned(struct buffer *buffer, struct writer *writer, u32 ring, u64 stored_until,
		     u64 counted_until);

/* Stores the counts of events that never reached @ring. */
void drain_holes(struct buffer *buffer, struct writer *writer, u32 ring);

/* Drops all that is in the rings. */
void drain_discard(struct buffer *buffer);

/* The rest is shared with tail.h. */

/* No valid record is later than this, however long the read takes. */
u64 drain_horizon(const struct buffer *buffer);
/* Each sub-buffer may have a span of losses after it, and the open one has two. */
u32 drain_spans_in_a_lap(const struct wisp_geometry *shape);
/* Up to @count spans; without @all, only finished sub-buffers. */
void drain_skip_spans(struct ring_reader *reader, u32 count, bool all, u64 horizon);
/* Points the span at a copy of its bytes. Returns false if a writer overwrote them first. */
bool drain_copy_span(const struct ring_reader *reader, struct ring_span *span, u8 *to);
void drain_put_span(struct buffer *buffer, struct writer *writer, u32 ring, struct ring_span span,
		    struct keep keep);
void drain_put_hole(struct buffer *buffer, struct writer *writer, u32 ring,
		    const struct hole *hole);

#endif
