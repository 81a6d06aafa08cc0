/* SPDX-License-Identifier: MIT */
/*
 * Moves records from a buffer's rings to a writer: continuously, for a snapshot, or after a crash.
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

/* A snapshot's size limits, in bytes of stream files. */
struct allowance {
	u64 for_a_ring;
	u64 in_all; /* goes down as it is used */
};

/* Copies the newest records of each ring, an unbroken tail within the allowance. */
void drain_snapshot(struct buffer *buffer, struct writer *writer, struct allowance *allowance);
/*
 * Ends a series of drain_snapshot() calls, one for each output. If all were @stored, rings in
 * discard mode release the records that the first call read.
 */
void drain_end_snapshots(struct buffer *buffer, bool stored);

#endif
