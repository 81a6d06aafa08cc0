// SPDX-License-Identifier: MIT
#include "consumerd/source/program/huge_pages.h"

#include <sys/mman.h>

#include "common/base/file.h"
#include "common/base/units.h"
#include "consumerd/control/loop.h"
#include "consumerd/session/placement.h"

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25 /* from Linux 6.1 */
#endif

#define AT_A_TIME 32 /* a few milliseconds of the control thread */
#define RETRIES 16
#define LAPS 8 /* by then, small pages have cost about as much as it costs to replace them */

struct collapse_progress {
	u32 done; /* how many of the ring's huge pages are dealt with */
	u32 latest;
	u32 retries;
};

struct huge_pages {
	struct buffer **buffer;
	struct watch *signal;
	u32 each; /* for one ring */
	struct collapse_progress rings[];
};

void *huge_pages_map(int fd, size_t size)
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

/*
 * Which of the ring's pages can be replaced now, or -1. A writer would have to wait while the one
 * under its head is copied, so they go round from the one after that.
 */
static int next_page(const struct huge_pages *pages, const struct buffer *buffer, u32 ring)
{
	const struct collapse_progress *progress = &pages->rings[ring];
	u32 done = READ_ONCE(progress->done), page;
	struct wisp_seal state;
	u64 head;

	if (done == pages->each || !buffer_ring_in_use(buffer, ring) ||
	    !ring_state(&buffer->readers[ring], &state))
		return -1;
	head = state.mark.head / WISP_HUGE_PAGE;
	page = ((done ? READ_ONCE(progress->latest) : head) + 1) % pages->each;
	if (head < LAPS * pages->each || (page == head % pages->each && pages->each > 1))
		return -1;
	return page;
}

/* A page is busy while a direct write is reading it. Any other failure ends the attempts. */
static bool collapse_next(struct huge_pages *pages, u32 ring)
{
	const struct buffer *buffer = *pages->buffer;
	struct collapse_progress *progress = &pages->rings[ring];
	int page = next_page(pages, buffer, ring);

	if (page < 0)
		return false;
	if (madvise((u8 *)buffer->readers[ring].data + page * WISP_HUGE_PAGE, WISP_HUGE_PAGE,
		    MADV_COLLAPSE)) {
		if (errno != EAGAIN || ++progress->retries == RETRIES)
			WRITE_ONCE(progress->done, pages->each);
		return false;
	}
	WRITE_ONCE(progress->latest, page);
	WRITE_ONCE(progress->done, progress->done + 1);
	return true;
}

/* The kernel interrupts the writers' CPUs to move their pages, so isolated ones rule it out. */
static void collapse_some(void *opaque)
{
	struct huge_pages *pages = opaque;
	u32 rings = wisp_ring_total(&(*pages->buffer)->spec.geometry);
	u32 left = placement_spares_cpus() ? 0 : AT_A_TIME;

	for (u32 ring = 0; ring < rings; ring++)
		while (left && collapse_next(pages, ring))
			left--;
}

/* MADV_COLLAPSE ignores the system's setting, so it is checked here. */
static bool administrator_forbids(void)
{
	struct file_line setting =
		file_read_line(AT_FDCWD, "/sys/kernel/mm/transparent_hugepage/enabled");

	return !*setting.text || strstr(setting.text, "[never]");
}

struct huge_pages *huge_pages_new(const struct wisp_geometry *shape, struct buffer **buffer)
{
	struct huge_pages *pages;

	if (wisp_data_size(shape) < WISP_HUGE_PAGE || placement_spares_cpus() ||
	    administrator_forbids())
		return NULL;
	pages = zalloc(sizeof(*pages) + wisp_ring_total(shape) * sizeof(*pages->rings));
	pages->buffer = buffer;
	pages->signal = loop_signal(collapse_some, pages);
	pages->each = wisp_data_size(shape) / WISP_HUGE_PAGE;
	return pages;
}

void huge_pages_free(struct huge_pages *pages)
{
	if (pages)
		loop_remove(pages->signal);
	free(pages);
}

void huge_pages_look(struct huge_pages *pages, const struct drainer *drainer)
{
	vector_for_each(ring, &drainer->rings)
		if (next_page(pages, drainer->buffer, *ring) >= 0)
			return loop_poke(pages->signal);
}
