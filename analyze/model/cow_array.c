// SPDX-License-Identifier: MIT
#include "analyze/model/cow_array.h"

#include "common/base/memory.h"

#define FAN_BITS 4
#define FAN (1U << FAN_BITS)

/* An inner node. A child that covers a single index is a value, not a node. */
struct cow_node {
	struct refcounted ref;
	struct refcounted *children[FAN];
};

struct refcounted *ref_get(struct refcounted *ref)
{
	if (ref)
		ref->count++;
	return ref;
}

static void drop(struct refcounted *ref, u32 covered)
{
	if (!ref || --ref->count)
		return;
	for (u32 i = 0; covered > 1 && i < FAN; i++)
		drop(((struct cow_node *)ref)->children[i], covered / FAN);
	free(ref);
}

void ref_put(struct refcounted *value)
{
	drop(value, 1);
}

/* Copies the node at @place if another array shares it, and creates it if it is missing. */
static struct cow_node *unshare_node(struct refcounted **place)
{
	struct cow_node *node = (struct cow_node *)*place, *copy;

	if (node && node->ref.count == 1)
		return node;
	copy = zalloc(sizeof(*copy));
	for (u32 i = 0; node && i < FAN; i++)
		copy->children[i] = ref_get(node->children[i]);
	if (node)
		node->ref.count--;
	*place = ref_get(&copy->ref);
	return copy;
}

void *cow_array_get(const struct cow_array *array, u32 index)
{
	struct refcounted *at = index < COW_ARRAY_MAX ? array->root : NULL;

	for (int shift = __builtin_ctz(COW_ARRAY_MAX); at && shift;)
		at = ((struct cow_node *)at)->children[index >> (shift -= FAN_BITS) & (FAN - 1)];
	return at;
}

void cow_array_set(struct cow_array *array, u32 index, struct refcounted *value)
{
	struct refcounted **place = &array->root;

	ref_get(value);
	if (index < COW_ARRAY_MAX && cow_array_get(array, index) != value) {
		struct refcounted *old;

		for (int shift = __builtin_ctz(COW_ARRAY_MAX); shift;)
			place = &unshare_node(place)
					 ->children[index >> (shift -= FAN_BITS) & (FAN - 1)];
		old = *place;
		*place = value;
		value = old;
	}
	ref_put(value);
}

static void clear(struct refcounted **place, u32 start, u32 covered, u32 first, u32 last)
{
	if (!*place || first > start + covered - 1 || last < start)
		return;
	if (first <= start && last >= start + covered - 1) {
		drop(steal(*place), covered);
		return;
	}
	for (u32 i = 0; i < FAN; i++)
		clear(&unshare_node(place)->children[i], start + i * (covered / FAN), covered / FAN,
		      first, last);
}

void cow_array_clear(struct cow_array *array, u32 first, u32 last)
{
	clear(&array->root, 0, COW_ARRAY_MAX, first, last);
}

void cow_array_copy(struct cow_array *to, const struct cow_array *from)
{
	struct refcounted *root = ref_get(from->root);

	drop(to->root, COW_ARRAY_MAX);
	to->root = root;
}

void cow_array_free(struct cow_array *array)
{
	drop(steal(array->root), COW_ARRAY_MAX);
}
