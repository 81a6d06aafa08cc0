/* SPDX-License-Identifier: MIT */
/* Opens the ELF file behind a process's mapping. The caller owns the images and strings. */
#ifndef WISP_COMMON_PROC_MAPPED_FILE_H
#define WISP_COMMON_PROC_MAPPED_FILE_H

#include "common/elf/image.h"
#include "common/proc/maps.h"

/* Where a mapping's file is, or was until it was deleted or replaced. */
char *code_map_path(const struct code_map *map);

/* As image_open(), if the file has that inode; or NULL. */
struct image *image_open_inode(const char *root, const char *path, u64 inode);
/* The file behind @fd, which its process knows as @path. */
int image_reopen(int fd, const char *root, const char *path, struct image **image);

/*
 * The file behind a mapping, or NULL; never another that has replaced it. Opening a deleted file
 * needs a live process and, for a library, root.
 */
struct image *process_open_mapped(pid_t pid, const struct code_map *map);
/* After that has failed: whether the file is out of reach, rather than not ELF. */
bool process_mapped_is_gone(pid_t pid, const struct code_map *map);

#endif
