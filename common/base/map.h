/* SPDX-License-Identifier: MIT */
/*
 * A hash table from any bytes to a value of one size. It owns both, and a value stays where it is
 * until it is removed. Zeroed is empty.
 */
#ifndef WISP_COMMON_BASE_MAP_H
#define WISP_COMMON_BASE_MAP_H

#include "common/base/memory.h"
#include "common/base/span.h"

struct map {
	struct map_slot {
		u64 hash;
		void *value;
	} * slots;
	size_t capacity;
	size_t count;
};

/* In memory: the key, its NUL and padding, this header, the value. */
struct map_header {
	u64 key_size;
	u64 age;
};

static inline size_t map_key_room(size_t key_size)
{
	return round_up(key_size + 1, _Alignof(max_align_t));
}

static inline u64 map_mix(u64 hash, u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 32;
}

static __always_inline u64 map_hash(const u8 *key, size_t size)
{
	u64 hash = size, rest = 0;

	for (; size >= sizeof(u64); key += sizeof(u64), size -= sizeof(u64))
		hash = map_mix(hash, load_word(key));
	while (size--)
		rest = rest << 8 | key[size];
	return map_mix(hash, rest);
}

/* The key's slot, or the free one for it. Inline, since most keys' sizes are constants. */
static __always_inline struct map_slot *map_locate(const struct map *map, u64 hash, const void *key,
						   size_t size)
{
	for (size_t at = hash;; at++) {
		struct map_slot *slot = &map->slots[at & (map->capacity - 1)];
		const struct map_header *after = slot->value;

		if (!after || (slot->hash == hash && after[-1].key_size == size &&
			       !memcmp((const char *)(after - 1) - map_key_room(size), key, size)))
			return slot;
	}
}

/* NULL if the key is not there. */
static __always_inline void *map_find(const struct map *map, const void *key, size_t key_size)
{
	return map->count ? map_locate(map, map_hash(key, key_size), key, key_size)->value : NULL;
}

/* For a key that is not there. */
void *map_add(struct map *map, const void *key, size_t key_size, size_t value_size);

/* Adds a zeroed value if the key is not there. */
static __always_inline void *map_enter(struct map *map, const void *key, size_t key_size,
				       size_t value_size)
{
	return map_find(map, key, key_size) ?: map_add(map, key, key_size, value_size);
}

void map_remove(struct map *map, void *value);
/* Removes the values that @expired picks; it frees what they own. It may see others twice. */
void map_remove_if(struct map *map, bool (*expired)(void *value, void *data), void *data);
void map_free(struct map *map);
#define automap __attribute__((cleanup(map_free)))

/* The key of a value. A NUL follows it, and it is aligned for any integer. */
struct span map_key(const void *value);

/* For keys that are plain variables. A structure must have no padding. */
#define map_get(map, key, type) ((type *)map_enter(map, &(key), sizeof(key), sizeof(type)))
#define map_look(map, key) map_find(map, &(key), sizeof(key))

/* For keys that are strings. */
#define map_get_string(map, key, type) ((type *)map_enter(map, key, strlen(key), sizeof(type)))
#define map_look_string(map, key) map_find(map, key, strlen(key))

/* The map's one copy of @text, with a NUL; equal texts give equal pointers. */
const char *map_intern(struct map *map, struct span text);

/* The first value at or after *@slot, or NULL. */
void *map_next(const struct map *map, size_t *slot);

/* In no order. The map must not change meanwhile. */
#define map_for_each(type, item, map)                               \
	for (size_t item##_slot = 0; !item##_slot; item##_slot = 1) \
		for (type * item; (item = map_next(map, &item##_slot));)

/* The values, by falling u64 member and then by age. The caller frees the NULL-ended array. */
void *map_rank(const struct map *map, size_t member_offset);
#define map_ranked(map, type, member) ((type **)map_rank(map, offsetof(type, member)))

#endif
