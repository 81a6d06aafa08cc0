// SPDX-License-Identifier: MIT
#include "consumerd/source/program/prefault.h"

#include <sys/mman.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/units.h"
#include "consumerd/drain/doorbell.h"
#include "consumerd/session/placement.h"
#include "consumerd/session/session.h"

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25 /* from Linux 6.1 */
#endif

#define STEP (64 * KIB) /* made between two reports to the writers */
#define WINDOW_NS (10 * MILLISECOND)
#define LEAD_FACTOR 2 /* times what the ring took in the latest window */
#define LAPS 4	      /* by then, small pages have cost about as much as it costs to replace them */
#define COLLAPSE_TRIES 16
#define COLLAPSED_AT_ONCE 4 /* by a drainer: a few milliseconds */

struct ring_pages {
	const struct ring_reader *reader;
	u32 number;
	u64 backed; /* our own copy of the ring's */
	u64 wanted; /* it only grows, so that a delay of this thread does not shorten the lead */

	u64 head; /* at the last look */
	u64 window_head;
	u64 window_began;

	bool wants_huge;     /* its drainer reads this */
	VECTOR(u32) unmoved; /* numbers of huge pages */
	u32 busy_tries;
};

struct page_maker {
	const struct buffer *buffer;
	struct wisp_doorbell *doorbell;
	VECTOR(struct ring_pages) rings;
	bool writers_wait;
	bool leaving;
	bool started;
	pthread_t thread;
	struct wisp_doorbell restart; /* of a stopped session */
};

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

/* A small ring may start inside a large page. */
static int advise(const struct ring_pages *ring, u64 offset, u64 size, int advice)
{
	uintptr_t start = (uintptr_t)ring->reader->data + offset, lead = start % getpagesize();

	return madvise((void *)(start - lead), lead + size, advice) ? -errno : 0;
}

static u64 head_of(const struct ring_pages *ring)
{
	struct wisp_seal state;

	return ring_state(ring->reader, &state) ? state.mark.head : 0;
}

/* Reads the head, and returns up to where the ring should have memory. */
static u64 wanted_now(struct ring_pages *ring)
{
	u64 size = wisp_data_size(ring->reader->shape), now = now_ns(CLOCK_MONOTONIC);

	if (now - ring->window_began > WINDOW_NS) {
		ring->window_began = now;
		ring->window_head = ring->head;
	}
	ring->head = min(max(head_of(ring), ring->head), size);
	if (ring->head >= WISP_RING_ALIGN)
		ring->wanted = max(ring->wanted,
				   ring->head + LEAD_FACTOR * (ring->head - ring->window_head));
	return ring->wanted;
}

/* A full /dev/shm is for the writers to find and report. */
static bool make_pages(struct ring_pages *ring)
{
	u64 size = wisp_data_size(ring->reader->shape), step = min(size, STEP);

	if (ring->backed == size || ring->backed >= wanted_now(ring) ||
	    advise(ring, ring->backed, step, MADV_POPULATE_WRITE))
		return false;
	ring->backed += step;
	WRITE_ONCE(ring->reader->ring->backed, ring->backed);
	return true;
}

/* The kernel interrupts the writers' CPUs to move their pages, so isolated ones rule it out. */
static bool is_due_for_huge_pages(const struct ring_pages *ring)
{
	return READ_ONCE(ring->wants_huge) && !placement_spares_cpus() &&
	       head_of(ring) >= LAPS * wisp_data_size(ring->reader->shape);
}

/* A writer that comes to a page while it is being moved has to wait. */
static bool is_far_from_head(const struct ring_pages *ring, u32 page)
{
	u64 size = wisp_data_size(ring->reader->shape), head = head_of(ring);
	u64 start = page * WISP_HUGE_PAGE;

	return size == WISP_HUGE_PAGE ||
	       ((start - head) % size >= size / 4 && (head - start) % size >= WISP_HUGE_PAGE);
}

/* A page is busy while a direct write is reading it. Any other failure ends the attempts. */
static bool collapse_page(struct ring_pages *ring, u32 *page)
{
	int error = advise(ring, *page * WISP_HUGE_PAGE, WISP_HUGE_PAGE, MADV_COLLAPSE);

	if (error) {
		if (error != -EAGAIN || ++ring->busy_tries == COLLAPSE_TRIES)
			WRITE_ONCE(ring->wants_huge, false);
		return false;
	}
	ring->busy_tries = 0;
	vector_remove(&ring->unmoved, page);
	WRITE_ONCE(ring->wants_huge, ring->unmoved.count);
	return true;
}

static bool collapse_one(struct ring_pages *ring)
{
	if (!is_due_for_huge_pages(ring))
		return false;
	if (!ring->unmoved.count)
		for (u32 page = 0; page < wisp_data_size(ring->reader->shape) / WISP_HUGE_PAGE;
		     page++)
			*vector_add(&ring->unmoved) = page;
	vector_for_each(page, &ring->unmoved)
		if (is_far_from_head(ring, *page))
			return collapse_page(ring, page);
	return false;
}

static bool is_running(const struct page_maker *maker)
{
	return READ_ONCE(maker->buffer->channel->session->active);
}

/* A step for each ring, so that none waits long. Returns whether it did anything. */
static bool serve_rings(struct page_maker *maker)
{
	bool made = false;

	if (!is_running(maker))
		return false;
	vector_for_each(ring, &maker->rings)
		if (buffer_ring_in_use(maker->buffer, ring->number))
			made |= make_pages(ring);
	if (made || maker->writers_wait)
		return made;
	vector_for_each(ring, &maker->rings)
		if (buffer_ring_in_use(maker->buffer, ring->number) && collapse_one(ring))
			return true;
	return false;
}

/* A program can spoil the shared doorbell, so only the private one is waited on without a limit. */
static void wait_for_work(struct page_maker *maker)
{
	bool running = is_running(maker);
	struct wisp_doorbell *doorbell = running ? maker->doorbell : &maker->restart;
	u32 rung = doorbell_listen(doorbell);

	if (!READ_ONCE(maker->leaving) && is_running(maker) == running && !serve_rings(maker))
		doorbell_wait(doorbell, rung, running ? SECOND : DOORBELL_FOREVER);
	doorbell_ignore(doorbell);
}

static void *run(void *opaque)
{
	struct page_maker *maker = opaque;

	while (!READ_ONCE(maker->leaving))
		if (!serve_rings(maker))
			wait_for_work(maker);
	return NULL;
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
	bool can_populate = !madvise(NULL, 0, MADV_POPULATE_WRITE); /* from Linux 5.14 */
	bool huge = wisp_data_size(&buffer->spec.geometry) >= WISP_HUGE_PAGE &&
		    !administrator_forbids();

	for_each_maker(maker, &prefault) {
		u32 group = maker - prefault.groups;
		const struct drainer *drainer = &buffer->drainers[group];

		*maker = (struct page_maker){
			buffer, &doorbells[group],
			.writers_wait = (u64)buffer->channel->blocking_timeout_ns >= SECOND
		};
		/* Spare rings are many, and take only what a CPU's first cannot. */
		vector_for_each(ring, &drainer->rings)
			if (*ring < buffer->spec.geometry.cpus)
				*vector_add(&maker->rings) =
					(struct ring_pages){ &buffer->readers[*ring], *ring,
							     .wants_huge = huge };
		maker->started =
			maker->rings.count && can_populate &&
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
		doorbell_ring(&maker->restart);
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
		vector_for_each(ring, &maker->rings)
			free(ring->unmoved.items);
		free(maker->rings.items);
	}
	free(prefault->groups);
	free(prefault);
}

/* Where writers wait, one direct write follows another, and only the drainer can get in between. */
void prefault_tend(struct prefault *prefault, u32 group)
{
	struct page_maker *maker = &prefault->groups[group];
	u32 left = COLLAPSED_AT_ONCE;

	smp_mb(); /* Pairs with doorbell_listen(). */
	if (is_running(maker) && READ_ONCE(maker->restart.listening))
		doorbell_ring(&maker->restart);
	vector_for_each(ring, &maker->rings) {
		if (!buffer_ring_in_use(maker->buffer, ring->number) ||
		    !is_due_for_huge_pages(ring))
			continue;
		if (!maker->writers_wait)
			return doorbell_ring(maker->doorbell);
		while (left && collapse_one(ring))
			left--;
	}
}
