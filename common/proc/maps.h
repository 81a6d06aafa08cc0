/* SPDX-License-Identifier: MIT */
/* The parser of /proc/PID/maps. A visitor borrows the mapping and its path for the call. */
#ifndef WISP_COMMON_PROC_MAPS_H
#define WISP_COMMON_PROC_MAPS_H

#include <sys/types.h>

#include "core/port.h"

struct code_map {
	u64 start;
	u64 end;
	u64 offset;
	u64 inode;
	const char *path; /* starts with a slash for a file */
	dev_t device;
};

typedef void mapping_visitor(const struct code_map *map, void *data);

/* In the order of addresses. A zombie or a kernel thread has none, which is an error. */
int process_for_each_mapping(pid_t pid, mapping_visitor *visit, void *data);
/* The same for the executable ones. */
int process_for_each_code(pid_t pid, mapping_visitor *visit, void *data);

/* Whether it maps a file whose path contains @part. */
bool process_maps_file(pid_t pid, const char *part);

/* Until their users include them. */
#include "common/proc/mapped_file.h"
#include "common/proc/namespace.h"
#include "common/proc/process.h"

#endif
