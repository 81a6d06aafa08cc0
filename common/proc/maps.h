/* SPDX-License-Identifier: MIT */
/* What /proc says about running processes: their code, their environment and their children. */
#ifndef WISP_COMMON_PROC_MAPS_H
#define WISP_COMMON_PROC_MAPS_H

#include <sys/types.h>

#include "common/base/text.h"
#include "common/elf/image.h"

struct code_map {
	u64 start;
	u64 end;
	u64 offset;
	u64 inode;
	const char *path; /* starts with a slash for a file */
};

typedef VECTOR(pid_t) pid_list;

/* Reads /proc/PID/@name. */
int process_read(pid_t pid, const char *name, struct text *content);

/* Calls @visit for each executable mapping. */
int process_for_each_code(pid_t pid, void (*visit)(const struct code_map *map, void *data),
			  void *data);

/* A variable of the environment that it started with, or NULL. The caller frees it. */
char *process_variable(pid_t pid, const char *name);

pid_t process_parent(pid_t pid); /* or 0 */
/* The pid that it knows itself by, in its own namespace. */
pid_t process_inner_pid(pid_t pid);
/* The same from the line of /proc/PID/status that @key starts, or @id if there is none. */
pid_t status_inner_id(const struct text *status, const char *key, pid_t id);
/* Appends @root and its descendants, or with 0 every process. */
void process_family(pid_t root, pid_list *family);
void process_threads(pid_t pid, pid_list *threads);

/* Where a mapping's file is, or was until it was deleted or replaced. The caller frees it. */
char *code_map_path(const struct code_map *map);

/* As image_open(), if the file has that inode; or NULL. */
struct image *image_open_inode(const char *root, const char *path, u64 inode);
/* The file behind @fd, which its process knows as @path. */
int image_reopen(int fd, const char *root, const char *path, struct image **image);

/*
 * The file behind a mapping, or NULL; never another that has taken its place. One that is gone from
 * its folder takes a live process, and for a library the rights of root.
 */
struct image *process_open_mapped(pid_t pid, const struct code_map *map);
/* After that has failed: whether the file is out of reach, rather than not ELF. */
bool process_mapped_is_gone(pid_t pid, const struct code_map *map);

#define FIRST_PID_NAMESPACE 0xeffffffcU /* its inode, on every kernel */

/* Whether the caller's pids are other than the kernel's own. It fills in @namespace. */
bool processes_namespaced(struct stat *namespace);

#endif
