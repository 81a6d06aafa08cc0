/* SPDX-License-Identifier: MIT */
/*
 * Allocation, growing arrays and the one cleanup style: a local that owns something says so in
 * its declaration. Sizes from outside are checked against a limit first, so running out of
 * memory ends the program.
 */
#ifndef WISP_COMMON_BASE_MEMORY_H
#define WISP_COMMON_BASE_MEMORY_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/port.h"

void *zalloc(size_t size);
/* For a type that is aligned to a cache line, to avoid false sharing. */
void *zalloc_aligned(size_t alignment, size_t size);
#define zalloc_apart(type, count) ((type *)zalloc_aligned(_Alignof(type), (count) * sizeof(type)))
void *resize(void *array, size_t count, size_t size);
void *copy_of(const void *bytes, size_t size);
char *string_copy(const char *string); /* NULL stays NULL */
__printf(1, 2) char *string_printf(const char *format, ...);

void cleanup_free(void *pointer);
void cleanup_close(int *fd);

/* Defines cleanup_RELEASE(), for a local that is NULL or points to a @type. */
#define DEFINE_CLEANUP(type, release)                        \
	static inline void cleanup_##release(type **pointer) \
	{                                                    \
		if (*pointer)                                \
			release(*pointer);                   \
	}

DEFINE_CLEANUP(FILE, fclose)

#define autofree __attribute__((cleanup(cleanup_free)))
#define autoclose __attribute__((cleanup(cleanup_close)))
#define autofclose __attribute__((cleanup(cleanup_fclose)))

/* Take ownership away from such a local. */
#define steal(pointer) __atomic_exchange_n(&(pointer), NULL, __ATOMIC_RELAXED)
#define steal_fd(fd) __atomic_exchange_n(&(fd), -1, __ATOMIC_RELAXED)

/* Zeroed is empty. `items` comes first, so autofree frees a vector too. */
#define VECTOR(type)          \
	struct {              \
		type *items;  \
		size_t count; \
	}

void *vector_make_room(void *items, size_t count, size_t size);

/* A vector can be full only at a power of two. */
static inline void *vector_grow(void *items, size_t count, size_t size)
{
	if (unlikely(!(count & (count - 1))))
		items = vector_make_room(items, count, size);
	memset((char *)items + count * size, 0, size);
	return items;
}

/* Appends a zeroed item and gives its address. Earlier items may move. */
#define vector_add(vector)                                                                         \
	({                                                                                         \
		__typeof__(vector) grown_ = (vector);                                              \
		grown_->items = vector_grow(grown_->items, grown_->count, sizeof(*grown_->items)); \
		&grown_->items[grown_->count++];                                                   \
	})

/* The address of an item, after adding zeroed ones up to it. */
#define vector_reach(vector, index)                          \
	({                                                   \
		while (unlikely((vector)->count <= (index))) \
			vector_add(vector);                  \
		&(vector)->items[index];                     \
	})

/* Removes the item at @item, and keeps the order of the rest. */
#define vector_remove(vector, item) \
	memmove(item, (item) + 1, ((vector)->items + --(vector)->count - (item)) * sizeof(*(item)))

#define vector_for_each(item, vector)                              \
	for (__typeof__(*(vector)->items) *item = (vector)->items; \
	     item && item < (vector)->items + (vector)->count; item++)

#endif
