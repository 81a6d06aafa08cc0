// SPDX-License-Identifier: MIT
#include "reader/pool.h"

struct pool_action {
	void (*release)(void *object);
	void *object;
};

struct owned_map {
	struct map *map;
	void (*release_value)(void *value);
};

void *pool_defer(struct pool *pool, void (*release)(void *object), void *object)
{
	*vector_add(&pool->actions) = (struct pool_action){ release, object };
	return object;
}

static void release_map(void *object)
{
	autofree struct owned_map *owned = object;

	if (owned->release_value)
		map_for_each(void, value, owned->map)
			owned->release_value(value);
	map_free(owned->map);
}

void pool_own_map(struct pool *pool, struct map *map, void (*release_value)(void *value))
{
	struct owned_map owned = { map, release_value };

	pool_defer(pool, release_map, copy_of(&owned, sizeof(owned)));
}

void *pool_map_add(struct pool *pool, struct map *map, const void *key, size_t key_size,
		   size_t value_size)
{
	if (!map->capacity)
		pool_own_map(pool, map, NULL);
	return map_add(map, key, key_size, value_size);
}

void pool_free(struct pool *pool)
{
	for (size_t i = pool->actions.count; i--;)
		pool->actions.items[i].release(pool->actions.items[i].object);
	free(pool->actions.items);
	*pool = (struct pool){};
}
