/* SPDX-License-Identifier: MIT */
/*
 * Keeps a running target's files within reach. A stack is named some time after it was taken, and
 * by then its process may be gone, and with it a deleted file or a whole container.
 */
#ifndef WISP_CONSUMERD_CAPTURE_HELD_FILES_H
#define WISP_CONSUMERD_CAPTURE_HELD_FILES_H

#include "common/proc/maps.h"
#include "common/proc/process.h"

struct held_file {
	int fd;
	u64 inode;
	char *path; /* NULL for a process's root folder */
	int root;   /* the `fd` of a file's root folder */
};

/* Zeroed is empty. It owns the descriptors. */
typedef VECTOR(struct held_file) held_files;

/* Takes the root folders and the code of @processes. */
void held_take(held_files *held, const pid_list *processes);
void held_free(held_files *held);

/* As process_open_mapped(). The image must be closed before @held is freed. */
struct image *held_open_mapped(const held_files *held, pid_t pid, const struct code_map *map);

#endif
