/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * The ring: one layout and one protocol, for programs, the module and the daemon.
 *
 * A ring has one writer at a time and one reader. Programs get "one at a time" from rseq or by
 * claiming a ring, the module from a ring for each nesting level. Zeroed memory is an empty ring.
 *
 *   control   count --- its low bit picks ---> mark[0], mark[1] = { head, time }
 *             tail, lost, seal[], loss_note[]
 *
 *   data      | record record record .. | record record ....... | record record           |
 *                     ^ tail          ^ seal[0].head  ^ seal[1].head            ^ head
 *
 * Positions count bytes since the ring was made, and never wrap. A record is a finished CTF
 * event; it does not straddle sub-buffers, and the first in each has a full timestamp.
 *
 * There is no reservation. A writer copies its record to the head, writes the next head and the
 * record's time to the mark that `count` does NOT pick, and then stores count + 1. That store is
 * the commit. All stores before it go where nobody looks, so a writer that is aborted or killed
 * at any instruction leaves nothing to repair. A record that opens a sub-buffer also writes the
 * seal of the one that it leaves. That counts only once the head has moved on; until then it
 * warns an overwrite reader that the next sub-buffer is dirty too.
 *
 *   writer                                   reader
 *   ------                                   ------
 *   load tail          (acquire, D)          load count         (acquire, A)
 *   wmb                (B)                   load mark[count & 1]
 *   store seal, wmb    (B, when turning)     rmb                (B)
 *   store record, other mark
 *   store count + 1    (release, A)          load count; start again if it moved
 *                                            copy records up to the head
 *                                            store tail         (release, C)
 *
 *   A pairs with A: whoever sees a count sees its mark, records and seals.
 *   B pairs with B: whoever sees a store of record n + 1 sees count n. So the reader notices a
 *     reused mark and, in overwrite mode, a reused sub-buffer: it copies, then looks again.
 *   C pairs with D: in discard mode, a sub-buffer is reused only after it was read.
 *
 * In discard mode a record that finds no room is counted in `lost`. In overwrite mode the tail
 * is ignored and the whole sub-buffer under the head is dirty; seals say how many records a gap
 * held. Either way, records read + lost + gaps = records offered.
 *
 * A loss need not end its sub-buffer: a smaller record may still fit, and some losses are not for
 * want of room. So a writer first leaves a note that dates it. Counts never depend on the notes,
 * and a loss without one is taken to lie anywhere in its sub-buffer.
 *
 * tests/model checks all this in spin, and that each barrier is needed.
 */
#ifndef WISP_CORE_RING_H
#define WISP_CORE_RING_H

#include "core/port.h"

#define WISP_CACHE_LINE 128 /* the pair that x86 prefetches together */

#define WISP_CPUS_MAX 8192 /* as in Linux */
#define WISP_GROUPS_MAX 64 /* of CPUs; each group's rings have one reading thread */

#define WISP_SUBBUF_SHIFT_MIN 12
#define WISP_SUBBUF_SHIFT_MAX 30
#define WISP_SUBBUF_COUNT_MIN 2
#define WISP_SUBBUF_COUNT_MAX 1024
#define WISP_BATCH_MAX (1ULL << 20)

/* Writers copy whole words, so records stay this far from the end of a sub-buffer. */
#define WISP_RING_SLACK 16

/* A month of nothing but losses. A larger count means that the ring was corrupted. */
#define WISP_LOST_MAX (1ULL << 48)

#define WISP_SHORT_TIME_BITS 24
#define WISP_SHORT_HEADER_SIZE 5 /* u16 id, u24 low bits of the time */
#define WISP_LONG_HEADER 0xffff	 /* in place of an id */

struct wisp_long_header {
	u16 escape;
	u16 id;
	u64 time;
} __packed;

struct wisp_mark {
	u64 head; /* where the last record ends */
	u64 time; /* of that record */
};

/* How the ring stood when the writer left a sub-buffer. */
struct wisp_seal {
	struct wisp_mark mark;
	u64 count;
	u64 lost;
};

/* Where among a sub-buffer's records its losses were. */
struct wisp_loss_note {
	u64 subbuf_end; /* which sub-buffer this is about */
	u64 first_time; /* of the record before its first loss */
	u64 first_lost; /* the ring's `lost` then */
	u64 last_count; /* the ring's `count` at its latest loss; -1 while the next changes */
	u64 last_lost;	/* the ring's `lost` when that record was committed */
};

struct wisp_ring {
	/* The writer's. */
	u64 count;
	struct wisp_mark mark[2];
	u64 lost;
	u64 owner; /* who has claimed the ring, where rings are claimed */

	/* The reader's. */
	u64 tail __aligned(WISP_CACHE_LINE);

	/* The reader's too, for whoever takes over if it is killed. */
	u64 lost_reported;
	u64 storing_until; /* once the trace has the record of this time, */
	u64 storing_lost;  /* it has so many losses, though they may not be released */

	/* The daemon's, and only a hint: so much of the data has memory already. */
	u64 backed;

	/*
	 * Two laps of them, so that the seal before the oldest sub-buffer is still there. One lap
	 * of loss notes follows.
	 */
	struct wisp_seal seal[] __aligned(WISP_CACHE_LINE);
};

/*
 * The shape of a set of rings. Each side keeps its own copy, out of the other's reach.
 * Ring number `level * cpus + cpu` serves that CPU. In memory, all controls come first.
 */
struct wisp_geometry {
	u32 cpus;
	u32 levels;
	u32 subbuf_shift;
	u32 subbuf_count; /* a power of two */
	u32 overwrite;
};

#define WISP_RING_ALIGN 4096
#define WISP_RINGS_MAX 65536

static inline bool wisp_geometry_valid(const struct wisp_geometry *shape)
{
	return shape->cpus && shape->cpus <= WISP_CPUS_MAX && shape->levels &&
	       (u64)shape->cpus * shape->levels <= WISP_RINGS_MAX &&
	       shape->subbuf_shift >= WISP_SUBBUF_SHIFT_MIN &&
	       shape->subbuf_shift <= WISP_SUBBUF_SHIFT_MAX &&
	       shape->subbuf_count >= WISP_SUBBUF_COUNT_MIN &&
	       shape->subbuf_count <= WISP_SUBBUF_COUNT_MAX &&
	       !(shape->subbuf_count & (shape->subbuf_count - 1)) && shape->overwrite <= 1;
}

static inline u32 wisp_ring_total(const struct wisp_geometry *shape)
{
	return shape->cpus * shape->levels;
}

static inline u64 wisp_subbuf_size(const struct wisp_geometry *shape)
{
	return 1ULL << shape->subbuf_shift;
}

static inline u64 wisp_data_size(const struct wisp_geometry *shape)
{
	return (u64)shape->subbuf_count << shape->subbuf_shift;
}

/* The reader is woken for so much at a time: an eighth of the ring, up to what suits a disk. */
static inline u64 wisp_batch_size(const struct wisp_geometry *shape)
{
	u64 eighth = wisp_data_size(shape) / 8;

	return max(wisp_subbuf_size(shape), min(eighth, WISP_BATCH_MAX));
}

static inline u64 wisp_control_size(const struct wisp_geometry *shape)
{
	u64 seals = 2 * shape->subbuf_count * sizeof(struct wisp_seal);
	u64 notes = shape->subbuf_count * sizeof(struct wisp_loss_note);

	return round_up(sizeof(struct wisp_ring) + seals + notes, WISP_RING_ALIGN);
}

static inline u64 wisp_control_offset(const struct wisp_geometry *shape, u32 ring)
{
	return ring * wisp_control_size(shape);
}

static inline u64 wisp_data_offset(const struct wisp_geometry *shape, u32 ring)
{
	return wisp_control_offset(shape, wisp_ring_total(shape)) + ring * wisp_data_size(shape);
}

static inline u64 wisp_rings_size(const struct wisp_geometry *shape)
{
	return wisp_data_offset(shape, wisp_ring_total(shape));
}

/* The seal of the sub-buffer that holds @position. */
static inline struct wisp_seal *wisp_seal_of(struct wisp_ring *ring,
					     const struct wisp_geometry *shape, u64 position)
{
	return &ring->seal[(position >> shape->subbuf_shift) & (2 * shape->subbuf_count - 1)];
}

static inline struct wisp_loss_note *
wisp_loss_note_of(struct wisp_ring *ring, const struct wisp_geometry *shape, u64 position)
{
	struct wisp_loss_note *notes = (void *)&ring->seal[2 * shape->subbuf_count];

	return &notes[(position >> shape->subbuf_shift) & (shape->subbuf_count - 1)];
}

static inline u64 wisp_subbuf_end(const struct wisp_geometry *shape, u64 position)
{
	return (position | (wisp_subbuf_size(shape) - 1)) + 1;
}

#endif
