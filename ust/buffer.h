/* SPDX-License-Identifier: MIT */
/*
 * A buffer is this process's mapping of one ring file (core/shm.h). Buffers are never freed.
 *
 * The library has no thread and no lock, so it cannot wait until a buffer is unused. Instead, its
 * addresses stay valid for ever: when a session ends, the buffer is retired and then "blanked",
 * which maps anonymous zeros over the file. It is later reused for a file of the same geometry. Two
 * things keep a late writer out of that new file:
 *
 *  - The fast path stores nothing until its rseq sequence has checked the generation, and a buffer
 *    is retired only after the generation has changed.
 *  - Every other path first pins a ring's handle. A pinned buffer is neither blanked nor reused.
 *
 * If the file does not fit the library's share of the address space (ust/space.h), the buffer is
 * only partly mapped: each handle maps a small view of its ring. Writers then claim rings instead
 * of using rseq, because a claim also makes it safe to move the view.
 */
#ifndef WISP_UST_BUFFER_H
#define WISP_UST_BUFFER_H

#include "ust/process.h"

#define RING_GRANULES 1024

/* One ring, as this process knows it. Only threads on that ring's CPU use it. */
struct ring_handle {
	struct wisp_ring *ring; /* NULL until it has memory */
	u8 *data;
	u64 limit;	/* within its sub-buffer, the fast path may write records up to here */
	u64 view_start; /* these two, if the buffer is partly mapped */
	u64 view_size;
	u32 pins;
	u32 backoff;			/* events to drop before asking for memory again */
	u64 mapped[RING_GRANULES / 64]; /* see ust/pages.h */
} __aligned(WISP_CACHE_LINE);

enum buffer_state {
	BUFFER_LIVE,
	BUFFER_RETIRED,
	BUFFER_BUSY,
	BUFFER_BLANK
};

struct mapped_buffer {
	/* What the fast path reads. */
	u32 context_size;
	u32 context_offset; /* of the channel's contexts in thread.contexts, if the next is true */
	bool contexts_sliced; /* they are adjacent, and all in IDENTITY_CONTEXTS */
	bool direct;	      /* they are also cached, and the clock is the cycle counter */
	u64 contexts;
	u64 subbuf_size;
	u64 data_mask;
	const u32 *generation;
	struct wisp_geometry geometry;
	struct wisp_hints *hints; /* for each CPU, once it has served a channel that counts */

	struct wisp_shm_channel channel;
	u32 slot;
	u32 kind;
	u32 state;
	int mapped;
	bool partly_mapped;
	bool registry_backed;
	bool timers_backed;
	u32 heap_size; /* how much of the registry's heap is mapped */
	u32 uid;       /* in whose folder the file is */
	u64 blanked_at;
	struct wisp_ring_file *file;
	uintptr_t reserved;	    /* where the range starts in which the file is aligned, or 0 */
	struct mapped_buffer *next; /* all that were ever made */

	u32 ids_used;
	u16 ids[UINT16_MAX + 1]; /* by a layout's number: its id in the file, plus 1 */
	struct ring_handle handles[];
};

/* Whether a handle's @limit lets the fast path write a record from @start to @end. */
static __always_inline bool within_limit(const struct mapped_buffer *buffer, u64 limit, u64 start,
					 u64 end)
{
	return (start ^ limit) < buffer->subbuf_size && end <= limit;
}

extern struct mapped_buffer *buffers[WISP_RING_KINDS][SLOTS] HIDDEN;

/* Makes sure that the slot has a buffer for @channel, or a later one. Maps no file yet. */
struct mapped_buffer *buffer_attach(u32 slot, enum wisp_ring_kind kind,
				    const struct wisp_shm_channel *channel);

/* Retires the slot's buffers if they are older than @serial. */
void buffer_retire_before(u32 slot, u64 serial);
void buffer_blank_retired(void);

/* Blanks the blank buffers again, to free the memory that mlockall() gave them. */
void buffer_renew_blanks(void);
/* Whether @address is in a ring file, or in the zeros that replace one. */
bool buffer_holds(const void *address);

/* Gives -ESTALE if it is no longer the slot's in that generation. Unpin after any result. */
int buffer_pin(struct mapped_buffer *buffer, struct ring_handle *handle, u32 slot, u32 generation);
void buffer_unpin(struct ring_handle *handle);

/* These need a pin. Each gives memory to what it names, if that has none. */
int buffer_open_ring(struct mapped_buffer *buffer, struct ring_handle *handle);
int buffer_open_record(struct mapped_buffer *buffer, struct ring_handle *handle, u64 position,
		       u64 size);
int buffer_open_timers(struct mapped_buffer *buffer, struct ring_handle *handle);
/* Returns the id of the event with this layout number and description. */
int buffer_declare(struct mapped_buffer *buffer, u32 number, const void *description);

void buffer_ring_doorbell(struct mapped_buffer *buffer, const struct ring_handle *handle,
			  enum wisp_bell bell);

#endif
