// SPDX-License-Identifier: MIT
#include "analyze/tally/map.h"

#include "common/base/order.h"

#define FIRST_CAPACITY 16

/* In memory: the key, its NUL and padding, this header, the value. */
struct header {
	u64 key_size;
	u64 age;
};

static struct header *header_of(const void *value)
{
	return (struct header *)value - 1;
}

static size_t key_room(size_t key_size)
{
	return round_up(key_size + 1, _Alignof(max_align_t));
}

struct span map_key(const void *value)
{
	const struct header *header = header_of(value);

	return (struct span){ (const char *)header - key_room(header->key_size), header->key_size };
}

static u64 mix(u64 hash, u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 32;
}

static u64 hash_of(const u8 *key, size_t size)
{
	u64 hash = size, rest = 0;

	for (; size >= sizeof(u64); key += sizeof(u64), size -= sizeof(u64))
		hash = mix(hash, load_word(key));
	while (size--)
		rest = rest << 8 | key[size];
	return mix(hash, rest);
}

/* The key's slot, or the free one where it belongs. */
static struct map_slot *locate(const struct map *map, u64 hash, const void *key, size_t size)
{
	for (size_t at = hash;; at++) {
		struct map_slot *slot = &map->slots[at & (map->capacity - 1)];

		if (!slot->value || (slot->hash == hash && map_key(slot->value).size == size &&
				     !memcmp(map_key(slot->value).bytes, key, size)))
			return slot;
	}
}

static void grow(struct map *map)
{
	struct map old = *map;

	map->capacity = old.capacity ? 2 * old.capacity : FIRST_CAPACITY;
	map->slots = zalloc(map->capacity * sizeof(*map->slots));
	for (size_t i = 0; i < old.capacity; i++)
		if (old.slots[i].value)
			*locate(map, old.slots[i].hash, "", SIZE_MAX) = old.slots[i];
	free(old.slots);
}

void *map_find(const struct map *map, const void *key, size_t key_size)
{
	return map->count ? locate(map, hash_of(key, key_size), key, key_size)->value : NULL;
}

void *map_enter(struct map *map, const void *key, size_t key_size, size_t value_size)
{
	u64 hash = hash_of(key, key_size);
	struct map_slot *slot;
	struct header *header;
	char *entry;

	if (2 * map->count >= map->capacity)
		grow(map);
	slot = locate(map, hash, key, key_size);
	if (slot->value)
		return slot->value;
	entry = zalloc(key_room(key_size) + sizeof(*header) + value_size);
	memcpy(entry, key, key_size);
	header = (struct header *)(entry + key_room(key_size));
	*header = (struct header){ key_size, map->count++ };
	*slot = (struct map_slot){ hash, header + 1 };
	return slot->value;
}

void map_remove(struct map *map, void *value)
{
	struct span key = map_key(value);
	size_t mask = map->capacity - 1;
	size_t hole = locate(map, hash_of((const u8 *)key.bytes, key.size), key.bytes, key.size) -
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
