// SPDX-License-Identifier: MIT
#include "consumerd/capture/bpf_ring.h"

#include <linux/bpf.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/units.h"

int bpf_ring_map(struct bpf_ring *ring, int fd, u64 size)
{
	size_t page = getpagesize();
	void *consumer = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	void *producer = mmap(NULL, page + size, PROT_READ, MAP_SHARED, fd, page);

	*ring = (struct bpf_ring){ consumer == MAP_FAILED ? NULL : consumer,
				   producer == MAP_FAILED ? NULL : producer, size };
	if (!ring->consumer || !ring->producer)
		return fail_errno("cannot map a ring of %s", show_size(size).text);
	return 0;
}

void bpf_ring_unmap(struct bpf_ring *ring)
{
	if (ring->consumer)
		munmap(ring->consumer, getpagesize());
	if (ring->producer)
		munmap((void *)ring->producer, getpagesize() + ring->size);
	text_free(&ring->joined);
	*ring = (struct bpf_ring){};
}

void bpf_ring_refresh(struct bpf_ring *ring)
{
	smp_store_release(ring->consumer, ring->tail);
	ring->head = smp_load_acquire(ring->producer);
}

/* bpf_ringbuf_output() never discards a record, and keeps one busy only while it copies. */
struct cursor bpf_ring_peek(struct bpf_ring *ring)
{
	const u8 *data = (const u8 *)ring->producer + getpagesize();
	u64 start = (ring->tail + BPF_RINGBUF_HDR_SZ) & (ring->size - 1);
	u32 size;

	if (ring->tail == ring->head)
		return cursor_over(NULL, 0);
	size = smp_load_acquire((const u32 *)(data + (ring->tail & (ring->size - 1))));
	if (size & BPF_RINGBUF_BUSY_BIT)
		return cursor_over(NULL, 0);
	ring->next = ring->tail + round_up(BPF_RINGBUF_HDR_SZ + size, sizeof(u64));
	if (likely(size <= ring->size - start))
		return cursor_over(data + start, size);
	ring->joined.length = 0;
	text_add(&ring->joined, data + start, ring->size - start);
	text_add(&ring->joined, data, size - (ring->size - start));
	return cursor_over(ring->joined.bytes, size);
}

void bpf_ring_take(struct bpf_ring *ring)
{
	ring->tail = ring->next;
	if (unlikely(ring->tail - READ_ONCE(*ring->consumer) > ring->size / 64))
		bpf_ring_refresh(ring);
}
