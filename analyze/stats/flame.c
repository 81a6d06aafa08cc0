// SPDX-License-Identifier: MIT
#include "analyze/stats/flame.h"

#include "common/base/order.h"

struct flame_node *flame_child(struct flame *flame, struct flame_node *parent,
			       struct flame_frame frame)
{
	const void *key[] = { parent, frame.name };
	struct flame_node *child;

	if (parent->depth == FLAME_DEPTH_MAX)
		return parent;
	child = map_get(&flame->nodes, key, struct flame_node);
	if (!child->parent) {
		child->parent = parent;
		child->depth = parent->depth + 1;
		child->frame = frame;
		*vector_add(&parent->children) = child;
	}
	return child;
}

void flame_add(struct flame *flame, u64 weight)
{
	struct flame_node *node = &flame->root;

	flame->root.total += weight;
	for (size_t i = 0; weight && i < flame->frames.count; i++)
		node = flame_child(flame, node, flame->frames.items[i]);
	node->self += weight;
	flame->frames.count = 0;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp((*(struct flame_node *const *)a)->frame.name,
		      (*(struct flame_node *const *)b)->frame.name);
}

static u64 settle(struct flame_node *node)
{
	node->total = node->self;
	vector_for_each(child, &node->children)
		node->total += settle(*child);
	vector_sort(&node->children, compare_names);
	return node->total;
}

void flame_settle(struct flame *flame)
{
	settle(&flame->root);
}

void flame_free(void *object)
{
	struct flame *flame = object;

	map_for_each(struct flame_node, node, &flame->nodes)
		free(node->children.items);
	free(flame->root.children.items);
	free(flame->frames.items);
	map_free(&flame->nodes);
}
