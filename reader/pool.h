/* SPDX-License-Identifier: MIT */
/*
 * Managed resources, like the kernel's devm_ ones: pool_free() releases all that a pool owns, the
 * newest first. A schema, a trace and an analysis each have one. Zeroed is empty.
 *
 * The pool keeps the address of each map, vector or pointer that it owns. So these must be in
 * memory that stays in place until then: not on the stack, in a vector's item, or in a map's value
 * that may be removed.
 */
#ifndef WISP_READER_POOL_H
#define WISP_READER_POOL_H

#include "common/base/map.h"

struct pool {
	VECTOR(struct pool_action) actions;
};

void pool_free(struct pool *pool);

/* Makes pool_free() call @release on @object. Returns @object. */
void *pool_defer(struct pool *pool, void (*release)(void *object), void *object);
/* Makes it free the map, after calling @release_value, unless that is NULL, on each value. */
void pool_own_map(struct pool *pool, struct map *map, void (*release_value)(void *value));
/* Makes it free what the pointer, vector or text at @address holds by then. */
#define pool_own(pool, address) pool_defer(pool, cleanup_free, address)
#define pool_alloc(pool, size) pool_defer(pool, free, zalloc(size))

/* Like map_add(), vector_add() and so on, but the first item makes the pool the owner. */
void *pool_map_add(struct pool *pool, struct map *map, const void *key, size_t key_size,
		   size_t value_size);
#define pool_map_enter(pool, map, key, key_size, value_size) \
	(map_find(map, key, key_size) ?: pool_map_add(pool, map, key, key_size, value_size))
#define pool_map_get(pool, map, key, type) \
	((type *)pool_map_enter(pool, map, &(key), sizeof(key), sizeof(type)))
#define pool_map_get_string(pool, map, key, type) \
	((type *)pool_map_enter(pool, map, key, strlen(key), sizeof(type)))
#define pool_vector_add(pool, vector) \
	((void)((vector)->items || pool_own(pool, vector)), vector_add(vector))
#define pool_vector_reach(pool, vector, index)               \
	({                                                   \
		while (unlikely((vector)->count <= (index))) \
			pool_vector_add(pool, vector);       \
		&(vector)->items[index];                     \
	})

#endif
