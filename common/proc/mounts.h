/* SPDX-License-Identifier: MIT */
/* Parses /proc/self/mountinfo. A list is read again only when the kernel signals a change. */
#ifndef WISP_COMMON_PROC_MOUNTS_H
#define WISP_COMMON_PROC_MOUNTS_H

#include <sys/types.h>

#include "common/base/memory.h"
#include "common/base/text.h"

struct mount_entry {
	u64 id;
	dev_t device;
	const char *subtree; /* what part of the file system is mounted */
	const char *path;
	const char *options; /* of this mount */
	const char *type;
	const char *source;
	const char *shared_options; /* of the file system */
};

struct mount_list {
	VECTOR(struct mount_entry) entries; /* they point into the text */
	struct text text;
	int root;
	int watch;
	int error;
};

/* Borrows @root. */
void mount_list_open(struct mount_list *list, int root);
void mount_list_refresh(struct mount_list *list);
void mount_list_close(struct mount_list *list);

bool mount_has_option(const struct mount_entry *mount, const char *option);
/* Whether it keeps files on this host, so that asking for its size cannot hang. */
bool mount_is_local(const struct mount_entry *mount);

/* Its path, relative to the root. */
static inline const char *mount_relative_path(const struct mount_entry *mount)
{
	return mount->path[0] && mount->path[1] ? mount->path + 1 : ".";
}

#endif
