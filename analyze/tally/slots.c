// SPDX-License-Identifier: MIT
#include "analyze/tally/slots.h"

#include "common/base/memory.h"

#define FAN_BITS 4
#define FAN (1U << FAN_BITS)

/* What covers one index is a value, and what covers more is a node. */
struct node {
	struct shared shared;
	struct shared *children[FAN];
};

struct shared *shared_hold(struct shared *shared)
{
	if (shared)
		shared->holders++;
	return shared;
}

static void drop(struct shared *shared, u32 covered)
{
	if (!shared || --shared->holders)
		return;
	for (u32 i = 0; covered > 1 && i < FAN; i++)
		drop(((struct node *)shared)->children[i], covered / FAN);
	free(shared);
}

void shared_drop(struct shared *value)
{
	drop(value, 1);
}

/* Makes the node at @place one that no other array has. */
static struct node *own(struct shared **place)
{
	struct node *node = (struct node *)*place, *copy;

	if (node && node->shared.holders == 1)
		return node;
	copy = zalloc(sizeof(*copy));
	for (u32 i = 0; node && i < FAN; i++)
		copy->children[i] = shared_hold(node->children[i]);
	if (node)
		node->shared.holders--;
	*place = shared_hold(&copy->shared);
	return copy;
}

void *slots_get(const struct slots *slots, u32 index)
{
	struct shared *at = index < SLOTS_MAX ? slots->root : NULL;

	for (int shift = __builtin_ctz(SLOTS_MAX); at && shift;)
		at = ((struct node *)at)->children[index >> (shift -= FAN_BITS) & (FAN - 1)];
	return at;
}

void slots_set(struct slots *slots, u32 index, struct shared *value)
{
	struct shared **place = &slots->root;

	shared_hold(value);
	if (index < SLOTS_MAX && slots_get(slots, index) != value) {
		struct shared *old;

		for (int shift = __builtin_ctz(SLOTS_MAX); shift;)
			place = &own(place)->children[index >> (shift -= FAN_BITS) & (FAN - 1)];
		old = *place;
		*place = value;
		value = old;
	}
	shared_drop(value);
}

static void clear(struct shared **place, u32 start, u32 covered, u32 first, u32 last)
{
	if (!*place || first > start + covered - 1 || last < start)
		return;
	if (first <= start && last >= start + covered - 1) {
		drop(steal(*place), covered);
		return;
	}
	for (u32 i = 0; i < FAN; i++)
		clear(&own(place)->children[i], start + i * (covered / FAN), covered / FAN, first,
		      last);
}

void slots_clear(struct slots *slots, u32 first, u32 last)
{
	clear(&slots->root, 0, SLOTS_MAX, first, last);
}

void slots_copy(struct slots *to, const struct slots *from)
{
	struct shared *root = shared_hold(from->root);

	drop(to->root, SLOTS_MAX);
	to->root = root;
}

void slots_free(struct slots *slots)
{
	drop(steal(slots->root), SLOTS_MAX);
}
