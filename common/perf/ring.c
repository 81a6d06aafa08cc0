// SPDX-License-Identifier: MIT
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/memory.h"
#include "common/base/units.h"
#include "common/perf/ring.h"

#define RECORD_MAX (64 * KIB)
#define SLACK 8 /* so that a reader may load a whole word at a record's last byte */

int perf_ring_map(struct perf_ring *ring, int fd, u64 size)
{
	void *memory;

	for (;; size /= 2) {
		memory =
			mmap(NULL, getpagesize() + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
		if (memory != MAP_FAILED)
			break;
		if (errno != EPERM || size <= RECORD_MAX)
			return fail_errno("cannot map a perf ring of %s (see ulimit -l)",
					  show_size(size).text);
	}
	*ring = (struct perf_ring){ fd, memory, size, .joined = zalloc(RECORD_MAX + SLACK) };
	return 0;
}

void perf_ring_unmap(struct perf_ring *ring)
{
	if (ring->control)
		munmap(ring->control, getpagesize() + ring->size);
	free(ring->joined);
	*ring = (struct perf_ring){};
}

int perf_ring_share(struct perf_ring *ring, int fd)
{
	if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd))
		return fail_errno("two perf events cannot share a ring");
	return 0;
}

void perf_ring_refresh(struct perf_ring *ring)
{
	u64 released;

	if (!ring->control)
		return;
	released = ring->control->data_tail;
	smp_store_release(&ring->control->data_tail, ring->tail);
	ring->head = smp_load_acquire(&ring->control->data_head);
	ring->was_full = ring->head - released > ring->size - ring->size / 16;
}

const struct perf_event_header *perf_ring_peek(struct perf_ring *ring)
{
	const struct perf_event_header *record;
	u64 start, before_end;
	const u8 *data;

	if (ring->tail == ring->head)
		return NULL;
	data = (const u8 *)ring->control + ring->control->data_offset;
	start = ring->tail & (ring->size - 1);
	before_end = ring->size - start;
	record = (const void *)(data + start);
	if (likely(record->size < before_end))
		return record;
	memcpy(ring->joined, record, before_end);
	memcpy(ring->joined + before_end, data, record->size - before_end);
	return (const void *)ring->joined;
}
