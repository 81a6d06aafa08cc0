/* SPDX-License-Identifier: MIT */
/* Identifies a file or folder by its inode, since rotation moves them and reuses their names. */
#ifndef WISP_COMMON_BASE_INODE_H
#define WISP_COMMON_BASE_INODE_H

#include <fcntl.h>
#include <sys/stat.h>

#include "core/port.h"

struct inode {
	u64 device;
	u64 number;
	u64 born; /* numbers are reused too */
};

#define INODE_STATX (STATX_TYPE | STATX_INO | STATX_SIZE | STATX_BTIME)

static inline struct inode inode_of(const struct statx *status)
{
	struct inode inode = { (u64)status->stx_dev_major << 32 | status->stx_dev_minor,
			       status->stx_ino };

	if (status->stx_mask & STATX_BTIME)
		inode.born = (u64)status->stx_btime.tv_sec << 32 | status->stx_btime.tv_nsec;
	return inode;
}

/* Of @at itself if @path is empty. */
static inline bool inode_read(int at, const char *path, struct inode *inode, struct statx *status)
{
	if (statx(at, path, AT_EMPTY_PATH, INODE_STATX, status))
		return false;
	*inode = inode_of(status);
	return true;
}

static inline int inode_compare(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct inode));
}

static inline bool inode_is_at(const struct inode *inode, int at, const char *path,
			       struct statx *status)
{
	struct inode found;

	return inode_read(at, path, &found, status) && !inode_compare(inode, &found);
}

#endif
