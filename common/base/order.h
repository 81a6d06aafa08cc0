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

#endif
