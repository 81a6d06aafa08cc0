/* SPDX-License-Identifier: MIT */
/* Comparison and sorting helpers. */
#ifndef WISP_COMMON_BASE_ORDER_H
#define WISP_COMMON_BASE_ORDER_H

#include <stdlib.h>

#include "core/port.h"

/* -1, 0 or 1. Subtracting could overflow. */
#define order_of(a, b) (((a) > (b)) - ((a) < (b)))

static inline int compare_u64(const void *a, const void *b)
{
	return order_of(*(const u64 *)a, *(const u64 *)b);
}

/* An empty vector's items are NULL, which qsort() does not take. */
#define vector_sort(vector, compare)                                                      \
	do {                                                                              \
		if ((vector)->count)                                                      \
			qsort((vector)->items, (vector)->count, sizeof(*(vector)->items), \
			      compare);                                                   \
	} while (0)

/* How many of the sorted items, each of which starts with a u64, have one that is at most @key. */
static inline size_t count_up_to(const void *items, size_t count, size_t size, u64 key)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = (low + count) / 2;

		if (*(const u64 *)((const char *)items + middle * size) <= key)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

#define vector_count_up_to(vector, key) \
	count_up_to((vector)->items, (vector)->count, sizeof(*(vector)->items), key)

#endif
