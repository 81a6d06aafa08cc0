/* SPDX-License-Identifier: MIT */
/*
 * Huge pages for the rings in a ring file, which spare writers' TLBs and make direct writes cheap.
 * A ring gets them after some laps, so they never add to its memory, and from the control thread,
 * so that neither a program nor a drainer waits while the kernel looks for one.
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
