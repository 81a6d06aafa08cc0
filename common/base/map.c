// SPDX-License-Identifier: MIT
#include "common/base/map.h"

#include "common/base/order.h"

#define FIRST_CAPACITY 16

static struct map_header *header_of(const void *value)
{
	return (struct map_header *)value - 1;
}

struct span map_key(const void *value)
{
	const struct map_header *header = header_of(value);

	return (struct span){ (const char *)header - map_key_room(header->key_size),
			      header->key_size };
}

static struct map_slot *free_slot(const struct map *map, u64 hash)
{
	while (map->slots[hash & (map->capacity - 1)].value)
		hash++;
	return &map->slots[hash & (map->capacity - 1)];
}

static void grow(struct map *map)
{
	struct map old = *map;

	map->capacity = old.capacity ? 2 * old.capacity : FIRST_CAPACITY;
	map->slots = zalloc(map->capacity * sizeof(*map->slots));
	for (size_t i = 0; i < old.capacity; i++)
		if (old.slots[i].value)
			*free_slot(map, old.slots[i].hash) = old.slots[i];
	free(old.slots);
}

void *map_add(struct map *map, const void *key, size_t key_size, size_t value_size)
{
	u64 hash = map_hash(key, key_size);
	struct map_slot *slot;
	struct map_header *header;
	char *entry;

	if (2 * map->count >= map->capacity)
		grow(map);
	slot = free_slot(map, hash);
	entry = zalloc(map_key_room(key_size) + sizeof(*header) + value_size);
	memcpy(entry, key, key_size);
	header = (struct map_header *)(entry + map_key_room(key_size));
	*header = (struct map_header){ key_size, map->count++ };
	*slot = (struct map_slot){ hash, header + 1 };
	return slot->value;
}

void map_remove(struct map *map, void *value)
{
	struct span key = map_key(value);
	size_t mask = map->capacity - 1;
	size_t hole =
		map_locate(map, map_hash((const u8 *)key.bytes, key.size), key.bytes, key.size) -
		map->slots;

	/* Whatever probed past the hole moves back into it. */
	for (size_t at = (hole + 1) & mask; map->slots[at].value; at = (at + 1) & mask) {
		if (((at - map->slots[at].hash) & mask) >= ((at - hole) & mask)) {
			map->slots[hole] = map->slots[at];
			hole = at;
		}
	}
	map->slots[hole].value = NULL;
	map->count--;
	free((void *)key.bytes);
}

void map_remove_if(struct map *map, bool (*expired)(void *value, void *data), void *data)
{
	/* A removal may move another value into the slot. */
	for (size_t at = 0; at < map->capacity; at++)
		while (map->slots[at].value && expired(map->slots[at].value, data))
			map_remove(map, map->slots[at].value);
}

void *map_next(const struct map *map, size_t *slot)
{
	while (*slot < map->capacity)
		if (map->slots[(*slot)++].value)
			return map->slots[*slot - 1].value;
	return NULL;
}

void map_free(struct map *map)
{
	map_for_each(void, value, map)
		free((void *)map_key(value).bytes);
	free(map->slots);
	*map = (struct map){};
}

const char *map_intern(struct map *map, struct span text)
{
	return map_key(map_enter(map, text.bytes, text.size, 0)).bytes;
}

static int compare_weights(const void *left, const void *right, void *offset)
{
	const char *a = *(char *const *)left, *b = *(char *const *)right;
	u64 weight_a = *(const u64 *)(a + (size_t)offset),
	    weight_b = *(const u64 *)(b + (size_t)offset);

	return order_of(weight_b, weight_a) ?: order_of(header_of(a)->age, header_of(b)->age);
}

void *map_rank(const struct map *map, size_t member_offset)
{
	void **values = zalloc((map->count + 1) * sizeof(*values));
	size_t count = 0;

	map_for_each(void, value, map)
		values[count++] = value;
	qsort_r(values, count, sizeof(*values), compare_weights, (void *)member_offset);
	return values;
}
