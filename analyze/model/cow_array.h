/* SPDX-License-Identifier: MIT */
/*
 * A sparse array that is copied in constant time: a tree whose nodes are shared until one of the
 * copies changes. Its values are shared too. Each is from malloc() and starts with a `struct
 * shared`, and is freed when no array has it. Zeroed is empty.
 */
#ifndef WISP_ANALYZE_MODEL_COW_ARRAY_H
#define WISP_ANALYZE_MODEL_COW_ARRAY_H

#include "core/port.h"

#define COW_ARRAY_MAX (1U << 24) /* an index from here on holds nothing */

struct refcounted {
	u64 count;
};

struct cow_array {
	struct refcounted *root;
};

/* Both take NULL too. */
struct refcounted *ref_get(struct refcounted *value);
void ref_put(struct refcounted *value);

void *cow_array_get(const struct cow_array *array, u32 index);
void cow_array_set(struct cow_array *array, u32 index, struct refcounted *value);
void cow_array_clear(struct cow_array *array, u32 first, u32 last);
void cow_array_copy(struct cow_array *to, const struct cow_array *from);
void cow_array_free(struct cow_array *array);

#endif
