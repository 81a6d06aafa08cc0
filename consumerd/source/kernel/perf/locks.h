/* SPDX-License-Identifier: MIT */
/* Which contended locks need names: the global ones. Those on the heap are many, and have none. */
#ifndef WISP_CONSUMERD_SOURCE_KERNEL_PERF_LOCKS_H
#define WISP_CONSUMERD_SOURCE_KERNEL_PERF_LOCKS_H

#include "consumerd/capture/kernel_symbols.h"
#include "core/cursor.h"

/* Zeroed for an event that names no lock. */
struct lock_field {
	u32 offset;
	struct kernel_data globals;
};

/* Where this fails, the locks go unnamed. */
struct lock_field locks_describe(int tracefs, const char *tracepoint,
				 struct kernel_symbols *symbols);
/* Adds a raw record's lock to the set of addresses in @slots, if it is global. */
void locks_note(const struct lock_field *field, struct cursor raw, u64 *slots);

#endif
