/* SPDX-License-Identifier: MIT */
/* What /proc says about running processes: their code, their environment and their children. */
#ifndef WISP_COMMON_SYMBOLS_MAPS_H
#define WISP_COMMON_SYMBOLS_MAPS_H

#include <sys/types.h>

#include "common/base/text.h"
#include "common/symbols/image.h"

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
/* Appends @root and its descendants, or with 0 every process. */
void process_family(pid_t root, pid_list *family);
void process_threads(pid_t pid, pid_list *threads);

/* The file behind a mapping, even if it has been replaced or its process is gone; or NULL. */
struct image *process_open_mapped(pid_t pid, const struct code_map *map);

#endif
