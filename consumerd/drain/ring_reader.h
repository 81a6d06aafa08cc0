/* SPDX-License-Identifier: MIT */
/*
 * The reader's half of the protocol in core/ring.h. A read is ring_peek() to find the next span of
 * records, ring_announce(), storing the span, ring_advance() and ring_release().
 *
 * It trusts nothing in the ring, which a traced program can write: whatever that holds, a span lies
 * inside one sub-buffer and its times never go back. The buffer owns the readers.
 */
#ifndef WISP_CONSUMERD_DRAIN_RING_READER_H
#define WISP_CONSUMERD_DRAIN_RING_READER_H

#include "core/ring.h"

/* Losses that have been found after, or among, the records that were read last. */
struct pending_losses {
	u64 lost;   /* the ring's count after those records */
	u64 inside; /* up to this count they may lie among the records, */
	u64 begin;  /* between these times, as in a span */
	u64 end;
};

struct ring_reader {
	struct wisp_ring *ring;
	const u8 *data;
	const struct wisp_geometry *shape;
	u64 data_size;	     /* less than the shape's, if the writer uses fewer sub-buffers */
	struct wisp_seal at; /* the position read so far, and the losses reported */
	struct pending_losses due;
} __aligned(WISP_CACHE_LINE); /* its neighbour may be another thread's */

/*
 * Consecutive whole records, and the losses between `since` and the first of them. A span without
 * records has the losses from `begin` to `end` or, if those are equal, until now.
 */
struct ring_span {
	const u8 *bytes;
	size_t size;
	u64 count;
	u64 begin; /* the time that the first record's short timestamp would follow */
	u64 end;   /* of the last record */

	u64 since;
	u64 lost;
	u64 overwritten;	 /* records that were overwritten unread */
	u64 overwritten_subbufs; /* that held those */
	bool damaged;		 /* an unknown amount is missing */

	bool more; /* see ring_span_is_last() */
	u64 position;
	struct wisp_seal next;
	struct pending_losses next_due;
};

/* Whether it reaches the end of its sub-buffer, so that more may follow. */
static inline bool ring_span_is_sealed(const struct ring_span *span)
{
	return span->next.mark.head != span->position + span->size;
}

/* Whether it was cut short by the head, and leaves no loss for the next to report. */
static inline bool ring_span_is_last(const struct ring_span *span)
{
	return !ring_span_is_sealed(span) && !span->more;
}

/* @since is a time before any record. */
struct ring_reader ring_reader_of(void *rings, const struct wisp_geometry *shape, u32 number,
				  u64 since);

/*
 * Finds the next span, if there is anything to report. Unless @all, it leaves the sub-buffer
 * that is still being written. A time after @horizon is damage.
 */
bool ring_peek(const struct ring_reader *reader, bool all, u64 horizon, struct ring_span *span);

/* In overwrite mode: whether a copy of the span, made before this call, is good. */
bool ring_span_intact(const struct ring_reader *reader, const struct ring_span *span);

/*
 * Notes in the ring that all up to the span's end is about to be stored, so that recovery stores
 * nothing twice if the daemon is killed before ring_release(). A span that has only losses must
 * first be given an end time that no stored packet has.
 */
void ring_announce(const struct ring_reader *reader, const struct ring_span *span);

void ring_advance(struct ring_reader *reader, const struct ring_span *span);

/* Lets writers reuse what has been advanced over. */
void ring_release(const struct ring_reader *reader);

/*
 * For recovery: moves a new reader to the start of the sub-buffer that a killed daemon was reading,
 * since short timestamps can be decoded only from there. That daemon had stored records up to the
 * time @stored_until, and its last packet of losses ended at @counted_until. Raises @stored_until
 * past any records that this packet counted as lost. Returns the position that it had released.
 */
u64 ring_take_over(struct ring_reader *reader, u64 *stored_until, u64 counted_until);

/*
 * The ring's committed state, with its count of losses. False if it kept changing. This includes
 * barrier B, so the state is no older than anything that the caller loaded before.
 */
bool ring_state(const struct ring_reader *reader, struct wisp_seal *state);

/* How many bytes the ring holds unread. From any thread. */
u64 ring_usage(const struct ring_reader *reader);

/* Whether a batch is finished and not all read. */
bool ring_has_batch(const struct ring_reader *reader);

#endif
