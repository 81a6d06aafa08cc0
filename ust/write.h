/* SPDX-License-Identifier: MIT */
/* The slow path. It writes any record, whatever state the ring is in, with or without rseq. */
#ifndef WISP_UST_WRITE_H
#define WISP_UST_WRITE_H

#include "ust/buffer.h"
#include "ust/record.h"

/* The cells of a counting channel's ring, whose head is at @mark. */
static __always_inline struct wisp_cells cells_of(const struct mapped_buffer *buffer,
						  const struct ring_handle *handle,
						  struct wisp_hints *hints,
						  const struct wisp_mark *mark)
{
	u64 head = READ_ONCE(mark->head), size = buffer->subbuf_size;

	return (struct wisp_cells){ hints, handle->data + (head & buffer->data_mask & -size), head,
				    size };
}

/*
 * Commits the record or counts it as lost, and returns 0. If the rules have changed since
 * @generation, it does neither and returns -ESTALE. At each new sub-buffer, and after a ring
 * has been idle, it returns -EKEYEXPIRED: the caller must read the contexts again, and retry.
 */
int write_slow(struct mapped_buffer *buffer, struct staged_record *record, u32 generation);

#endif
