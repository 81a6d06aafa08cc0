/* SPDX-License-Identifier: MIT */
/* Runs of addresses that do not overlap, each with a value that is borrowed. Zeroed is empty. */
#ifndef WISP_COMMON_BASE_RANGES_H
#define WISP_COMMON_BASE_RANGES_H

#include "core/port.h"

struct range {
	u64 start;
	u64 end;
	void *value;
};

struct ranges {
	struct range_node *tree;
};

/* The lowest that overlaps the given run, or NULL. */
const struct range *ranges_find(const struct ranges *ranges, u64 start, u64 size);

/* Takes a run out, splitting ranges as needed. @cut, if not NULL, is called for each piece. */
void ranges_remove(struct ranges *ranges, u64 start, u64 size, void (*cut)(void *value, u64 size));

/* Replaces whatever was there. */
void ranges_add(struct ranges *ranges, u64 start, u64 size, void *value);
void ranges_free(struct ranges *ranges);

/* By rising address. The set must not change meanwhile. */
#define ranges_for_each(item, ranges)                                        \
	for (const struct range *item = ranges_find(ranges, 0, ~0ULL); item; \
	     item = ranges_find(ranges, item->end, ~0ULL))

#endif
