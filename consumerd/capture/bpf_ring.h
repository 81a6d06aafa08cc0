/* SPDX-License-Identifier: MIT */
/*
 * Reads a BPF ring buffer, one record at a time. libbpf's reader cannot stop before a record, and
 * maps the data twice, which doubles what the daemon seems to take. One thread reads a ring.
 */
#ifndef WISP_CONSUMERD_CAPTURE_BPF_RING_H
#define WISP_CONSUMERD_CAPTURE_BPF_RING_H

#include "common/base/text.h"
#include "core/cursor.h"

/* Zeroed is unmapped. */
struct bpf_ring {
	u64 *consumer;
	const u64 *producer; /* the data starts a page later */
	u64 size;
	u64 tail, head;
	u64 next;	    /* the tail after the record that was last peeked at */
	struct text joined; /* for a record that wraps */
};

int bpf_ring_map(struct bpf_ring *ring, int fd, u64 size);
void bpf_ring_unmap(struct bpf_ring *ring);

/* Gives the room of what was taken back to the kernel, and looks for more. */
void bpf_ring_refresh(struct bpf_ring *ring);
/* The next record, which is good until the next call; or an empty cursor. */
struct cursor bpf_ring_peek(struct bpf_ring *ring);
void bpf_ring_take(struct bpf_ring *ring);

#endif
