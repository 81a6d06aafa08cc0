/* SPDX-License-Identifier: MIT */
/*
 * A hash table from any bytes to a value of one size. It owns both, and a value stays where it is
 * until it is removed. Zeroed is empty.
 */
#ifndef WISP_ANALYZE_TALLY_MAP_H
#define WISP_ANALYZE_TALLY_MAP_H

#include "analyze/trace/event.h"

struct map {
	struct map_slot {
		u64 hash;
		void *value;
	} * slots;
	size_t capacity;
	size_t count;
};

/* NULL if the key is not there. */
void *map_find(const struct map *map, const void *key, size_t key_size);
/* Adds a zeroed value if the key is not there. */
void *map_enter(struct map *map, const void *key, size_t key_size, size_t value_size);
void map_remove(struct map *map, void *value);
void map_free(struct map *map);
#define automap __attribute__((cleanup(map_free)))

/* The key of a value. A NUL follows it, and it is aligned for any integer. */
struct span map_key(const void *value);

/* For keys that are plain variables. A structure must have no padding. */
#define map_get(map, key, type) ((type *)map_enter(map, &(key), sizeof(key), sizeof(type)))
#define map_look(map, key) map_find(map, &(key), sizeof(key))

/* The map's one copy of @text, with a NUL; equal texts give equal pointers. */
const char *map_intern(struct map *map, struct span text);

/* The first value at or after *@slot, or NULL. */
void *map_next(const struct map *map, size_t *slot);

#define map_for_each(type, item, map)                               \
	for (size_t item##_slot = 0; !item##_slot; item##_slot = 1) \
		for (type * item; (item = map_next(map, &item##_slot));)

/* The values, by falling u64 member and then by age. The caller frees the NULL-ended array. */
void *map_rank(const struct map *map, size_t member_offset);
#define map_ranked(map, type, member) ((type **)map_rank(map, offsetof(type, member)))

#endif
