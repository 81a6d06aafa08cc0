// SPDX-License-Identifier: MIT
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/memory.h"
#include "common/base/units.h"
#include "consumerd/capture/perf_ring.h"

#define RECORD_MAX 65536 /* a record's size is a u16 */
#define RESERVED_RINGS 2 /* for each CPU, so that the next source or session can start */
#define SLACK 8		 /* so that a reader may load a whole word at a record's last byte */

static u64 locked_bytes; /* in this process's rings */

static bool may_lock_any_amount(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	return !syscall(SYS_capget, &header, sets) && sets[0].effective & CAP_TO_MASK(CAP_IPC_LOCK);
}

/* The kernel allows each user so much for each CPU, and each process its own limit on top. */
static u64 lockable(u64 cpus)
{
	autotext struct text setting = {};
	struct rlimit limit;

	if (may_lock_any_amount() || getrlimit(RLIMIT_MEMLOCK, &limit) ||
	    limit.rlim_cur == RLIM_INFINITY)
		return UINT64_MAX;
	file_read(AT_FDCWD, "/proc/sys/kernel/perf_event_mlock_kb", KIB, &setting);
	return limit.rlim_cur + atol(text_string(&setting)) * KIB * cpus;
}

u64 perf_ring_size_within_limit(u64 size)
{
	u64 cpus = sysconf(_SC_NPROCESSORS_ONLN);
	u64 extra = getpagesize() + RESERVED_RINGS * (getpagesize() + PERF_RING_MIN);
	u64 limit = lockable(cpus);

	while (size > PERF_RING_MIN && READ_ONCE(locked_bytes) + cpus * (size + extra) > limit)
		size /= 2;
	return size;
}

u64 perf_ring_size_within_share(u64 size)
{
	u64 cpus = sysconf(_SC_NPROCESSORS_ONLN), share = lockable(cpus) / 16;

	while (size > PERF_RING_MIN && cpus * size > share)
		size /= 2;
	return size;
}

int perf_ring_map(struct perf_ring *ring, int fd, u64 size)
{
	void *memory = mmap(NULL, getpagesize() + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return fail_errno("cannot map a perf ring of %s (see ulimit -l)",
				  show_size(size).text);
	__atomic_add_fetch(&locked_bytes, getpagesize() + size, __ATOMIC_RELAXED);
	*ring = (struct perf_ring){ memory, size, .unwrapped = zalloc(RECORD_MAX + SLACK) };
	return 0;
}

void perf_ring_unmap(struct perf_ring *ring)
{
	if (ring->control) {
		munmap(ring->control, getpagesize() + ring->size);
		__atomic_sub_fetch(&locked_bytes, getpagesize() + ring->size, __ATOMIC_RELAXED);
	}
	free(ring->unwrapped);
	*ring = (struct perf_ring){};
}

void perf_ring_refresh(struct perf_ring *ring)
{
	u64 released = ring->released, old_head = ring->head;

	if (!ring->control)
		return;
	ring->released = ring->tail;
	smp_store_release(&ring->control->data_tail, ring->tail);
	ring->head = smp_load_acquire(&ring->control->data_head);
	/* The kernel wrote those records while it had the previous tail. */
	if (ring->head != old_head)
		ring->may_have_overflowed =
			ring->head - released > ring->size - min((u64)RECORD_MAX, ring->size / 2);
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
	if (likely(record->size < before_end)) /* with SLACK to spare */
		return record;
	memcpy(ring->unwrapped, record, before_end);
	memcpy(ring->unwrapped + before_end, data, record->size - before_end);
	return (const void *)ring->unwrapped;
}
