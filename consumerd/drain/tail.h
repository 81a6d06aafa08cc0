/* SPDX-License-Identifier: MIT */
/*
 * Reads a buffer for a snapshot: the newest records of each ring, all groups at once. It is for the
 * control thread or its helper, while the control thread holds the buffer's locks.
 */
#ifndef WISP_CONSUMERD_DRAIN_TAIL_H
#define WISP_CONSUMERD_DRAIN_TAIL_H

#include "consumerd/drain/buffer.h"

/* A snapshot's size limits, in bytes of stream files. */
struct allowance {
	u64 for_a_ring;
	u64 in_all; /* goes down as it is used */
	pthread_mutex_t lock;
};

struct tail_extent {
	u64 events;
	u64 whole_since; /* no record from then on has been overwritten; 0 if none at all has */
};

/* Adds what a snapshot would hold now. It reads no record. */
void tail_measure(struct buffer *buffer, struct tail_extent *extent);

/* Copies the newest records of each ring, an unbroken tail within the allowance. */
void tail_store(struct buffer *buffer, struct writer *writer, struct allowance *allowance);
/*
 * Ends a series of tail_store() calls, one for each output. If all were @stored, rings in
 * discard mode release the records that the first call read.
 */
void tail_end_snapshots(struct buffer *buffer, bool stored);

#endif
