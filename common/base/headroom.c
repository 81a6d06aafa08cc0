// SPDX-License-Identifier: MIT
#include "common/base/headroom.h"

#include <errno.h>
#include <sys/statvfs.h>

#include "common/base/units.h"

#define MARGIN_SHARE 20
#define MARGIN_MAX (128 * MIB)
/* statvfs() can be slow on NFS, so a result is reused: briefly, since others write too. */
#define GRANT_SHARE 64
#define GRANT_NS (10 * MILLISECOND)

/* False if the file system states no size. */
static bool measure(int fd, u64 *available, u64 *margin)
{
	struct statvfs status;

	if (fstatvfs(fd, &status) || !status.f_blocks)
		return false;
	*available = (u64)status.f_bavail * status.f_frsize;
	*margin = min((u64)status.f_blocks * status.f_frsize / MARGIN_SHARE, MARGIN_MAX);
	return true;
}

int headroom_take(struct headroom *headroom, int fd, u64 size)
{
	u64 now = now_ns(CLOCK_MONOTONIC), available, margin;

	if (size <= headroom->bytes && now < headroom->until) {
		headroom->bytes -= size;
		return 0;
	}
	if (!measure(fd, &available, &margin))
		return 0;
	if (available < margin + size)
		return -ENOSPC;
	*headroom = (struct headroom){ min(available - margin - size, margin) / GRANT_SHARE,
				       now + GRANT_NS };
	return 0;
}

bool headroom_is_exhausted(int fd)
{
	u64 available, margin;

	return measure(fd, &available, &margin) && available < margin / 2;
}
