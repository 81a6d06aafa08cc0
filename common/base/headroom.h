/* SPDX-License-Identifier: MIT */
/*
 * Keeps traces from filling a file system. They leave a twentieth of it free, or 128 MiB if that is
 * less. Blocks that are reserved for root do not count as free, even for root.
 */
#ifndef WISP_COMMON_BASE_HEADROOM_H
#define WISP_COMMON_BASE_HEADROOM_H

#include "core/port.h"

/* What one writer may add before it asks the file system again. Zeroed is nothing. */
struct headroom {
	u64 bytes;
	u64 until;
};

/* Before @size bytes are added to the file system of @fd. -ENOSPC leaves no error line. */
int headroom_take(struct headroom *headroom, int fd, u64 size);

/* Whether half of the margin is gone too. Until then, metadata and loss counts may use it. */
bool headroom_is_exhausted(int fd);

#endif
