/* SPDX-License-Identifier: MIT */
/* The parser of /proc/PID/maps. The caller owns a list, which owns the paths. */
#ifndef WISP_COMMON_PROC_MAPS_H
#define WISP_COMMON_PROC_MAPS_H

#include <sys/types.h>

#include "common/base/memory.h"
#include "common/base/text.h"

struct code_map {
	u64 start;
	u64 end;
	u64 offset;
	u64 inode;
	const char *path; /* starts with a slash for a file */
	dev_t device;
};

/* A vector, in the order of addresses. Zeroed is empty. */
struct code_maps {
	struct code_map *items;
	size_t count;
	struct text text;
};

void code_maps_free(struct code_maps *maps);
#define automaps __attribute__((cleanup(code_maps_free)))

/* Replaces @maps. A zombie or a kernel thread has no mappings, which is an error. */
int process_read_maps(pid_t pid, bool only_code, struct code_maps *maps);

/* Whether it maps a file whose path contains @part. */
bool process_maps_file(pid_t pid, const char *part);

#endif
