/* SPDX-License-Identifier: MIT */
/*
 * The executable mappings of one process. perf does not report munmap(), so a mapping lasts until
 * another covers it. The task table owns address spaces, and its lock covers them.
 */
#ifndef WISP_CONSUMERD_CAPTURE_ADDRESS_SPACE_H
#define WISP_CONSUMERD_CAPTURE_ADDRESS_SPACE_H

#include "common/base/memory.h"
#include "common/base/ranges.h"
#include "common/proc/maps.h"

struct address_space {
	u64 id;	       /* unique; an address that is mapped keeps its meaning under one id */
	bool complete; /* otherwise /proc may have mappings from before the recording */
	struct ranges ranges;
	VECTOR(struct code_map *) maps; /* the values of the ranges */
};

/* A copy of @original under a new id, or an empty one if that is NULL. */
struct address_space *address_space_new(const struct address_space *original, bool complete);
void address_space_free(struct address_space *space); /* takes NULL too */

/* Whether adding @map would change what an address means. Then add it to a copy. */
bool address_space_conflicts(const struct address_space *space, const struct code_map *map);
void address_space_add(struct address_space *space, const struct code_map *map);
/* Adds what /proc has now and does not conflict. Fails if the process is gone. */
int address_space_read(struct address_space *space, pid_t pid);

/* Whether it is the kind of memory in which JIT compilers put their code. */
bool code_map_is_jit(const struct code_map *map);

/* The part of a mapping that one of `ranges` covers. It borrows the path. */
struct code_map address_space_map(const struct range *range);

#endif
