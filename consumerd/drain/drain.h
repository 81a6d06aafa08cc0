/* SPDX-License-Identifier: MIT */
/* The ways to read a buffer's rings. The caller holds the lock of each drainer concerned. */
#ifndef WISP_CONSUMERD_DRAIN_DRAIN_H
#define WISP_CONSUMERD_DRAIN_DRAIN_H

#include "consumerd/drain/buffer.h"

/* Moves finished sub-buffers to the writer; with @all, every committed record. */
void drain_group(struct drainer *drainer, bool all);
/* Every committed record of every group. */
void drain_all(struct buffer *buffer);

/* As buffer_lose_between() and buffer_lose(), for an unknown number. They need no drainer's lock.
 */
void drain_note_gap_between(struct buffer *buffer, u32 ring, u64 begin, u64 end);
void drain_note_gap(struct buffer *buffer, u32 ring);

/* Stores what a killed daemon left in @ring. The times are as for ring_take_over(). */
void drain_abandoned(struct buffer *buffer, struct writer *writer, u32 ring, u64 stored_until,
		     u64 counted_until);

/* Stores the events that never reached @ring. */
void drain_holes(struct buffer *buffer, struct writer *writer, u32 ring);

/* Passes over all that is in the rings. */
void drain_discard(struct buffer *buffer);

/* Bytes of stream files. */
struct allowance {
	u64 for_a_ring;
	u64 in_all; /* goes down as it is used */
};

/* Copies the newest records of each ring, an unbroken tail within the allowance. */
void drain_snapshot(struct buffer *buffer, struct writer *writer, struct allowance *allowance);
/*
 * After one or more. If all were @stored, rings that discard give up what the first of
 * them read.
 */
void drain_end_snapshots(struct buffer *buffer, bool stored);

#endif
