// SPDX-License-Identifier: MIT
/*
 * A treap: a search tree by address, and a heap by a pseudo-random priority, which keeps it
 * balanced. A sorted array would move half of its items for each mmap() of a large process.
 */
#include "common/base/ranges.h"

#include "common/base/map.h"

struct range_node {
	struct range range;
	struct range_node *lower, *higher;
};

/* From the node's address, so that no input can unbalance the tree. */
static u64 priority(const struct range_node *node)
{
	return map_mix(map_mix(0, (uintptr_t)node), 0);
}

static u64 end_of(u64 start, u64 size)
{
	return start + min(size, ~start);
}

/* The link to the lowest node that overlaps the run, or NULL. */
static struct range_node **find_link(struct range_node **link, u64 start, u64 end)
{
	struct range_node **found = NULL;

	while (*link && start < end) {
		struct range_node *node = *link;

		if (node->range.end <= start) {
			link = &node->higher;
			continue;
		}
		if (node->range.start <= start)
			return link;
		if (node->range.start < end)
			found = link;
		link = &node->lower;
	}
	return found;
}

const struct range *ranges_find(const struct ranges *ranges, u64 start, u64 size)
{
	struct range_node *root = ranges->tree;
	struct range_node **link = find_link(&root, start, end_of(start, size));

	return link ? &(*link)->range : NULL;
}

/* The new node takes its place by priority, and the subtree that was there is split below it. */
static void insert(struct ranges *ranges, struct range range)
{
	struct range_node *node = copy_of(&(struct range_node){ range }, sizeof(*node)), *rest;
	struct range_node **link = &ranges->tree, **lower = &node->lower, **higher = &node->higher;

	while (*link && priority(*link) > priority(node))
		link = range.start < (*link)->range.start ? &(*link)->lower : &(*link)->higher;
	rest = *link;
	*link = node;
	while (rest) {
		if (rest->range.start < range.start) {
			*lower = rest;
			lower = &rest->higher;
			rest = *lower;
		} else {
			*higher = rest;
			higher = &rest->lower;
			rest = *higher;
		}
	}
	*lower = *higher = NULL;
}

static struct range_node *join(struct range_node *lower, struct range_node *higher)
{
	if (!lower || !higher)
		return lower ?: higher;
	if (priority(lower) > priority(higher)) {
		lower->higher = join(lower->higher, higher);
		return lower;
	}
	higher->lower = join(lower, higher->lower);
	return higher;
}

void ranges_remove(struct ranges *ranges, u64 start, u64 size, void (*cut)(void *value, u64 size))
{
	u64 end = end_of(start, size);
	struct range_node **link;

	while ((link = find_link(&ranges->tree, start, end))) {
		struct range_node *node = *link;
		struct range old = node->range;

		*link = join(node->lower, node->higher);
		free(node);
		if (old.start < start)
			insert(ranges, (struct range){ old.start, start, old.value });
		if (end < old.end)
			insert(ranges, (struct range){ end, old.end, old.value });
		if (cut)
			cut(old.value, min(old.end, end) - max(old.start, start));
	}
}

void ranges_add(struct ranges *ranges, u64 start, u64 size, void *value)
{
	ranges_remove(ranges, start, size, NULL);
	if (start < end_of(start, size))
		insert(ranges, (struct range){ start, end_of(start, size), value });
}

static void free_tree(struct range_node *node)
{
	if (!node)
		return;
	free_tree(node->lower);
	free_tree(node->higher);
	free(node);
}

void ranges_free(struct ranges *ranges)
{
	free_tree(steal(ranges->tree));
}
