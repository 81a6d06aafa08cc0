/* SPDX-License-Identifier: MIT */
/*
 * Maps a ring's pages into this process as its head reaches them, a few at a time.
 *
 * Making a page costs six times as much as mapping one that exists. So the daemon makes them ahead
 * of the head, and says in the ring's `backed` how far it has got. The library never waits for
 * that: where the daemon is behind or missing, it makes one granule itself.
 */
#ifndef WISP_UST_PAGES_H
#define WISP_UST_PAGES_H

#include "ust/buffer.h"

/* Whether this process has mapped @size bytes from @position, as far as they are in the ring. */
bool pages_mapped(const struct mapped_buffer *buffer, const struct ring_handle *handle,
		  u64 position, u64 size);

/* Maps at least those. It needs a pin. */
int pages_map(struct mapped_buffer *buffer, struct ring_handle *handle, u64 position, u64 size);

/* The position at which the pages that are mapped from @position on end, or else its sub-buffer. */
u64 pages_end(const struct mapped_buffer *buffer, const struct ring_handle *handle, u64 position);

#endif
