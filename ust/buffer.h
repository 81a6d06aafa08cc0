/* SPDX-License-Identifier: MIT */
/*
 * A buffer is this process's view of one ring file.
 *
 * With no thread and no lock, the library cannot wait until a buffer is unused. So its addresses
 * stay valid for good: a retired buffer gets blank memory, and is later reused for a ring file of
 * the same shape. Two things keep a late writer out of the new file:
 *
 *  - The quick path only loads, until a sequence that checks the generation. A buffer is retired
 *    only after the generation has moved.
 *  - Everything else pins a lane first. A pinned buffer is neither blanked nor reused.
 *
 * A buffer is cramped if its file does not fit the library's share of the address space. Then
 * writers claim rings, because a claim also makes it safe to move the small view through which
 * the lane sees its ring.
 */
#ifndef WISP_UST_BUFFER_H
#define WISP_UST_BUFFER_H

#include "ust/process.h"

/* One ring, as this process knows it. Only threads on that ring's CPU use it. */
struct lane {
	struct wisp_ring *ring; /* NULL until it has memory */
	u8 *data;
	u64 window;    /* where a sub-buffer starts that this process has mapped */
	u64 view_size; /* if cramped, `window` is the offset of the view, and this its size */
	u32 pins;
	u32 backoff; /* events to drop before asking for memory again */
	u64 mapped[WISP_SUBBUF_COUNT_MAX / 64];
} __aligned(WISP_CACHE_LINE);

enum buffer_state {
	BUFFER_LIVE,
	BUFFER_RETIRED,
	BUFFER_BUSY,
	BUFFER_BLANK
};

struct buffer {
	/* What the quick path reads. */
	u32 context_size;
	u32 context_offset; /* of the channel's contexts, if they are a slice of the identity */
	bool contexts_sliced;
	bool direct; /* they are, they last, and the clock is the cycle counter */
	u64 contexts;
	u64 subbuf_size;
	u64 data_mask;
	struct wisp_geometry geometry;

	struct wisp_shm_channel channel;
	u32 slot;
	u32 kind;
	u32 state;
	int mapped;
	bool cramped;
	bool registry_backed;
	u32 heap_size; /* how much of the registry's is mapped */
	u32 uid;       /* in whose folder the file is */
	u64 blanked_at;
	struct wisp_ring_file *file;
	struct buffer *next; /* all that were ever made */

	u32 ids_used;
	u16 ids[UINT16_MAX + 1]; /* by a layout's number: its id in the file, plus 1 */
	struct lane lanes[];
};

extern struct buffer *buffers[WISP_RING_KINDS][SLOTS] HIDDEN;

/* Makes sure that the slot has a buffer for @channel, or a later one. Maps no file yet. */
struct buffer *buffer_attach(u32 slot, enum wisp_ring_kind kind,
			     const struct wisp_shm_channel *channel);

/* Retires the slot's buffers if they are older than @serial. */
void buffer_retire_before(u32 slot, u64 serial);
void buffer_blank_retired(void);

/* Gives back what mlockall() has filled of them. */
void buffer_renew_blanks(void);
/* Whether @address is in a ring file, or in the blank for one. */
bool buffer_holds(const void *address);

/* Gives -ESTALE if it is no longer the slot's in that generation. Unpin after any result. */
int buffer_pin(struct buffer *buffer, struct lane *lane, u32 slot, u32 generation);
void buffer_unpin(struct lane *lane);

/* These need a pin. Each gives memory to what it names, if that has none. */
int buffer_open_lane(struct buffer *buffer, struct lane *lane);
int buffer_open_subbuf(struct buffer *buffer, struct lane *lane, u64 position, u32 record_size);
/* Returns the id of the event with this layout number and description. */
int buffer_declare(struct buffer *buffer, u32 number, const void *description);

void buffer_ring_doorbell(struct buffer *buffer, const struct lane *lane);

#endif
