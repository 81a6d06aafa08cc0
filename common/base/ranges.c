// SPDX-License-Identifier: MIT
#include "common/base/ranges.h"

#include <search.h>

#include "common/base/memory.h"

static struct range range_of(u64 start, u64 size, void *value)
{
	return (struct range){ start, start + min(size, ~start), value };
}

/* Overlapping counts as equal. */
static int compare_ranges(const void *left, const void *right)
{
	const struct range *a = left, *b = right;

	return (a->start >= b->end) - (a->end <= b->start);
}

const struct range *ranges_find(const struct ranges *ranges, u64 start, u64 size)
{
	struct range wanted = range_of(start, size, NULL);
	struct range **found =
		wanted.end > start ? tfind(&wanted, &ranges->tree, compare_ranges) : NULL;

	return found ? *found : NULL;
}

static void insert(struct ranges *ranges, struct range range)
{
	if (range.start < range.end)
		tsearch(copy_of(&range, sizeof(range)), &ranges->tree, compare_ranges);
}

void ranges_remove(struct ranges *ranges, u64 start, u64 size, void (*cut)(void *value, u64 size))
{
	u64 end = range_of(start, size, NULL).end;

	for (const struct range *old; (old = ranges_find(ranges, start, size)); free((void *)old)) {
		tdelete(old, &ranges->tree, compare_ranges);
		insert(ranges, (struct range){ old->start, start, old->value });
		insert(ranges, (struct range){ end, old->end, old->value });
		if (cut)
			cut(old->value, min(old->end, end) - max(old->start, start));
	}
}

void ranges_add(struct ranges *ranges, u64 start, u64 size, void *value)
{
	ranges_remove(ranges, start, size, NULL);
	insert(ranges, range_of(start, size, value));
}

void ranges_free(struct ranges *ranges)
{
	tdestroy(steal(ranges->tree), free);
}
