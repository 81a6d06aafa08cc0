/* SPDX-License-Identifier: MIT */
/*
 * A sparse copy-on-write array, for descriptor tables, which are copied at every fork. It is a
 * radix tree whose nodes are shared until a copy changes. Each value comes from malloc(), starts
 * with a struct refcounted, and is freed with its last reference. Zeroed is empty.
 */
#ifndef WISP_ANALYZE_MODEL_COW_ARRAY_H
#define WISP_ANALYZE_MODEL_COW_ARRAY_H

#include "core/port.h"

#define COW_ARRAY_MAX (1U << 24) /* values at this index or above are not stored */

struct refcounted {
	u64 count;
};

struct cow_array {
	struct refcounted *root;
};

/* Both accept NULL. */
struct refcounted *ref_get(struct refcounted *value);
void ref_put(struct refcounted *value);

void *cow_array_get(const struct cow_array *array, u32 index);
void cow_array_set(struct cow_array *array, u32 index, struct refcounted *value);
void cow_array_clear(struct cow_array *array, u32 first, u32 last);
void cow_array_copy(struct cow_array *to, const struct cow_array *from);
void cow_array_free(struct cow_array *array);

#endif
