/* SPDX-License-Identifier: MIT */
/* The ring in which the kernel leaves perf's records. One thread reads it. */
#ifndef WISP_CONSUMERD_CAPTURE_PERF_RING_H
#define WISP_CONSUMERD_CAPTURE_PERF_RING_H

#include "common/tracefs/perf.h"
#include "core/cursor.h"

#define PERF_RING_MIN 65536 /* bytes; no record is longer */

/* Zeroed is unmapped, and reads as empty. */
struct perf_ring {
	struct perf_event_mmap_page *control;
	u64 size;
	u64 head, tail;		  /* what is left to read, of what perf_ring_refresh() found */
	u64 released;		  /* the tail, as the kernel knows it */
	bool may_have_overflowed; /* after its last record, with no report yet */
	u8 *unwrapped;		  /* a copy of a record that wraps */
};

/*
 * The largest size up to @size, a power of two, of which this process can lock one more ring for
 * each online CPU, and still a few of the smallest.
 */
u64 perf_ring_size_within_limit(u64 size);
/* Likewise, for rings that should take at most a sixteenth of what can be locked. */
u64 perf_ring_size_within_share(u64 size);

/* @size is a power of two. Gives -EPERM if the limit on locked memory refuses it. */
int perf_ring_map(struct perf_ring *ring, int fd, u64 size);
void perf_ring_unmap(struct perf_ring *ring);

/* Gives the room of what was taken back to the kernel, and looks for more. */
void perf_ring_refresh(struct perf_ring *ring);

/* The next record, or NULL. It is good until the next peek or refresh. */
const struct perf_event_header *perf_ring_peek(struct perf_ring *ring);

/* Gives room back in steps, since the kernel writes to the same cache line. */
static inline void perf_ring_take(struct perf_ring *ring, const struct perf_event_header *record)
{
	ring->tail += record->size;
	if (unlikely(ring->tail - ring->released > ring->size / 32))
		perf_ring_refresh(ring);
}

#define PERF_NEVER UINT64_MAX

/*
 * For events whose samples start with the id, the thread and the time. Any other record then ends
 * with them, the id last. No record at all has PERF_NEVER.
 */
static inline u64 perf_record_time(const struct perf_event_header *record)
{
	const u64 *words = (const u64 *)record;

	if (!record)
		return PERF_NEVER;
	return words[record->type == PERF_RECORD_SAMPLE ? 3 : record->size / sizeof(u64) - 2];
}

/* What follows a record's header. */
static inline struct cursor perf_record_body(const struct perf_event_header *record)
{
	return cursor_over(record + 1, record->size - sizeof(*record));
}

#endif
