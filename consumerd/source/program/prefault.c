// SPDX-License-Identifier: MIT
#include "consumerd/source/program/prefault.h"

#include <sys/mman.h>

#include "common/base/file.h"
#include "common/base/units.h"
#include "consumerd/drain/doorbell.h"
#include "consumerd/session/placement.h"

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25 /* from Linux 6.1 */
#endif

#define STEP (64 * KIB) /* of small pages, between two reports to the writers */
#define WINDOW_NS (10 * MILLISECOND)
#define LEAD_FACTOR 4 /* times what the ring took in the latest window */
#define COLLAPSE_TRIES 16

struct ring_pages {
	const struct ring_reader *reader;
	u32 number;
	u64 backed; /* our own copy of the ring's */

	u64 head; /* at the last look */
	u64 window_head;
	u64 window_began;

	VECTOR(u32) small; /* the numbers of huge pages that have been made as small ones */
	u32 failures;
};

struct page_maker {
	const struct buffer *buffer;
	struct wisp_doorbell *doorbell;
	struct ring_pages *rings;
	u32 ring_count;
	bool huge;
	bool has_moves;
	bool leaving;
	bool started;
	pthread_t thread;
} __aligned(WISP_CACHE_LINE);

struct prefault {
	struct page_maker *groups;
};

#define for_each_maker(maker, prefault)                     \
	for (struct page_maker *maker = (prefault)->groups; \
	     maker < (prefault)->groups + topology()->groups; maker++)

void *prefault_map(int fd, size_t size)
{
	u8 *room = mmap(NULL, size + WISP_HUGE_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	size_t lead = -(uintptr_t)room % WISP_HUGE_PAGE;
	void *file;

	if (room == MAP_FAILED)
		return room;
	file = mmap(room + lead, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0);
	if (file == MAP_FAILED) {
		munmap(room, size + WISP_HUGE_PAGE);
		return file;
	}
	munmap(room, lead);
	munmap(room + lead + size, WISP_HUGE_PAGE - lead);
	return file;
}

static int advise(const struct ring_pages *ring, u64 offset, u64 size, int advice)
{
	return madvise((u8 *)ring->reader->data + offset, size, advice) ? -errno : 0;
}

/* The kernel interrupts the writers' CPUs to collapse pages, so isolated ones rule it out. */
static bool may_collapse(const struct page_maker *maker, const struct ring_pages *ring)
{
	return maker->huge && ring->failures < COLLAPSE_TRIES && !placement_spares_cpus();
}

/* A page is busy while a direct write is reading it. Any other failure ends the attempts. */
static bool collapse(struct ring_pages *ring, u64 offset)
{
	int error = advise(ring, offset, WISP_HUGE_PAGE, MADV_COLLAPSE);

	if (error)
		ring->failures += error == -EAGAIN ? 1 : COLLAPSE_TRIES;
	return !error;
}

/*
 * The kernel collapses only a range that has a page, which it locks meanwhile. So that page is the
 * last: a writer that catches up then makes the collapse fail, and does not wait for it.
 */
static bool make_huge_page(struct ring_pages *ring)
{
	u64 last = ring->backed + WISP_HUGE_PAGE - WISP_RING_ALIGN;

	return !advise(ring, last, WISP_RING_ALIGN, MADV_POPULATE_WRITE) &&
	       collapse(ring, ring->backed);
}

/* Makes the pages that come next. A full /dev/shm is for the writers to find and report. */
static bool make_pages(struct page_maker *maker, struct ring_pages *ring)
{
	u64 size = min(wisp_data_size(ring->reader->shape), STEP);
	bool could_be_huge = !(ring->backed % WISP_HUGE_PAGE) && may_collapse(maker, ring);

	if (could_be_huge && ring->backed > ring->head && make_huge_page(ring))
		size = WISP_HUGE_PAGE;
	else if (advise(ring, ring->backed, size, MADV_POPULATE_WRITE))
		return false;
	else if (could_be_huge)
		*vector_add(&ring->small) = ring->backed / WISP_HUGE_PAGE;
	ring->backed += size;
	WRITE_ONCE(ring->reader->ring->backed, ring->backed);
	return true;
}

/* Whether the head will not come to that huge page soon, and no drainer is about to read it. */
static bool is_quiet(const struct ring_pages *ring, u32 page)
{
	u64 size = wisp_data_size(ring->reader->shape), start = page * WISP_HUGE_PAGE;
	u64 behind = (ring->head - start) % size; /* how far its start is behind the head */
	u64 unread = ring_usage(ring->reader);

	if (ring->head < start + WISP_HUGE_PAGE)
		return false;
	if (size <= 2 * WISP_HUGE_PAGE)
		return behind >= WISP_HUGE_PAGE || size == WISP_HUGE_PAGE;
	/* A ring that is behind with its draining never has such a page, and needs it most. */
	return behind >= WISP_HUGE_PAGE + min(unread, size / 4) && size - behind >= size / 4;
}

static bool move_small_pages(struct ring_pages *ring)
{
	vector_for_each(page, &ring->small) {
		if (!is_quiet(ring, *page) || !collapse(ring, *page * WISP_HUGE_PAGE))
			continue;
		vector_remove(&ring->small, page);
		return true;
	}
	return false;
}

/* Reads the head, and returns up to where the ring should have memory. */
static u64 look(struct ring_pages *ring)
{
	u64 size = wisp_data_size(ring->reader->shape), now = now_ns(CLOCK_MONOTONIC);
	struct wisp_seal state;

	if (now - ring->window_began > WINDOW_NS) {
		ring->window_began = now;
		ring->window_head = ring->head;
	}
	if (ring_state(ring->reader, &state))
		ring->head = state.mark.head;
	if (ring->head >= size)
		return size;
	return min(ring->head + LEAD_FACTOR * (ring->head - min(ring->window_head, ring->head)),
		   size);
}

/* One step for each ring, so that none waits long. Returns whether it did anything. */
static bool serve_rings(struct page_maker *maker)
{
	struct ring_pages *movable = NULL;
	bool made = false;

	for (struct ring_pages *ring = maker->rings; ring < maker->rings + maker->ring_count;
	     ring++) {
		if (!buffer_ring_in_use(maker->buffer, ring->number))
			continue;
		if (ring->backed < look(ring) && ring->head >= WISP_RING_ALIGN)
			made |= make_pages(maker, ring);
	}
	for (struct ring_pages *ring = maker->rings;
	     !made && ring < maker->rings + maker->ring_count; ring++) {
		if (!ring->small.count || !may_collapse(maker, ring))
			continue;
		made = move_small_pages(ring);
		if (ring->head >= WISP_HUGE_PAGE)
			movable = ring;
	}
	WRITE_ONCE(maker->has_moves, movable);
	return made;
}

static void *run(void *opaque)
{
	struct page_maker *maker = opaque;

	for (;;) {
		u32 rung = doorbell_listen(maker->doorbell);

		if (READ_ONCE(maker->leaving))
			return NULL;
		if (!serve_rings(maker))
			doorbell_wait(maker->doorbell, rung, DOORBELL_FOREVER);
		doorbell_ignore(maker->doorbell);
		while (!READ_ONCE(maker->leaving) && serve_rings(maker))
			;
	}
}

/* MADV_COLLAPSE ignores the system's setting, so it is checked here. */
static bool administrator_forbids(void)
{
	struct file_line setting =
		file_read_line(AT_FDCWD, "/sys/kernel/mm/transparent_hugepage/enabled");

	return !*setting.text || strstr(setting.text, "[never]");
}

struct prefault *prefault_start(const struct buffer *buffer, struct wisp_doorbell *doorbells)
{
	struct prefault prefault = { zalloc_apart(struct page_maker, topology()->groups) };
	bool huge = wisp_data_size(&buffer->spec.geometry) >= WISP_HUGE_PAGE &&
		    !administrator_forbids();

	for_each_maker(maker, &prefault) {
		u32 group = maker - prefault.groups;
		const struct drainer *drainer = &buffer->drainers[group];

		*maker = (struct page_maker){ buffer, &doorbells[group],
					      zalloc(drainer->rings.count * sizeof(*maker->rings)),
					      .huge = huge };
		vector_for_each(ring, &drainer->rings)
			maker->rings[maker->ring_count++] =
				(struct ring_pages){ &buffer->readers[*ring], *ring };
		maker->started = maker->ring_count &&
				 !placement_start_thread(&maker->thread, "pages", group, run, maker);
	}
	return copy_of(&prefault, sizeof(prefault));
}

void prefault_stop(struct prefault *prefault)
{
	if (!prefault)
		return;
	for_each_maker(maker, prefault) {
		WRITE_ONCE(maker->leaving, true);
		doorbell_ring(maker->doorbell);
	}
	for_each_maker(maker, prefault)
		if (maker->started)
			placement_join_thread(maker->thread);
}

void prefault_free(struct prefault *prefault)
{
	if (!prefault)
		return;
	for_each_maker(maker, prefault) {
		for (u32 i = 0; i < maker->ring_count; i++)
			free(maker->rings[i].small.items);
		free(maker->rings);
	}
	free(prefault->groups);
	free(prefault);
}

void prefault_remind(struct prefault *prefault, u32 group)
{
	if (prefault && READ_ONCE(prefault->groups[group].has_moves))
		doorbell_ring(prefault->groups[group].doorbell);
}
