/* SPDX-License-Identifier: MIT */
/*
 * Makes a ring file's pages ahead of its writers, who then only have to map them (ust/pages.h).
 * Each group of CPUs has a thread for this, so that neither a program nor a drainer waits while the
 * kernel looks for memory. The lead follows the ring's rate, and an unused ring gets nothing.
 *
 *   | written                     | made, and not yet written | no memory          |
 *                                 ^ head                      ^ backed
 *
 * After a few laps, the thread moves the ring to huge pages. A direct write from those is a few
 * segments instead of hundreds, and four times as fast on a virtual disk. They are not used from
 * the start, because a virtual machine may take longer to get one than a writer takes to fill it.
 */
#ifndef WISP_CONSUMERD_SOURCE_PROGRAM_PREFAULT_H
#define WISP_CONSUMERD_SOURCE_PROGRAM_PREFAULT_H

#include "consumerd/drain/buffer.h"

struct prefault;

/* Maps a whole file, at an address that suits huge pages. Returns MAP_FAILED as mmap() does. */
void *prefault_map(int fd, size_t size);

/*
 * From the control thread. Writers ring one of @doorbells, which has one for each group. It cannot
 * fail: a group without a thread has its pages made by the writers.
 */
struct prefault *prefault_start(const struct buffer *buffer, struct wisp_doorbell *doorbells);
/* Before the buffer is destroyed. Takes NULL too. */
void prefault_stop(struct prefault *prefault);
/* Once the buffer's drainers have stopped. */
void prefault_free(struct prefault *prefault);

/* From a drainer, whenever it has woken: resumes its group's thread, and sees to huge pages. */
void prefault_tend(struct prefault *prefault, u32 group);

#endif
