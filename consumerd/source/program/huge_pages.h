/* SPDX-License-Identifier: MIT */
/*
 * Moves a ring file's rings to huge pages. The gain is the daemon's, whose direct write from them
 * costs about 1.6 ns an event. They also remove a writer's simulated TLB misses, but
 * bench/bench_pressure.py finds no time saved for the workload.
 *
 * It waits until a ring has wrapped several times, so memory use never grows. The control thread
 * does the work, so that no program or drainer waits while the kernel looks for a huge page.
 */
#ifndef WISP_CONSUMERD_SOURCE_PROGRAM_HUGE_PAGES_H
#define WISP_CONSUMERD_SOURCE_PROGRAM_HUGE_PAGES_H

#include "consumerd/drain/buffer.h"

struct huge_pages;

/* Maps a whole file, at an address that suits them. Returns MAP_FAILED as mmap() does. */
void *huge_pages_map(int fd, size_t size);

/* NULL if such rings are to have none. *@buffer must be set before the loop next runs. */
struct huge_pages *huge_pages_new(const struct wisp_geometry *shape, struct buffer **buffer);
void huge_pages_free(struct huge_pages *pages); /* once its drainers have stopped; takes NULL */

/* From a drainer: calls the control thread if one of its rings is ready for more. */
void huge_pages_look(struct huge_pages *pages, const struct drainer *drainer);

#endif
