// SPDX-License-Identifier: MIT
#include "consumerd/drain/holes.h"

#include "common/base/guard.h"

#define HOLES_MAX 64

static struct hole joined(struct hole a, struct hole b)
{
	return (struct hole){ min(a.begin, b.begin), max(a.end, b.end), a.lost + b.lost,
			      a.uncounted || b.uncounted };
}

static u64 distance_to_next(const struct hole *hole)
{
	return hole[1].begin - min(hole[1].begin, hole->end);
}

/* Returns false if all are far enough apart. */
static bool join_nearest(hole_list *list)
{
	struct hole *nearest = list->items, *last = list->items + list->count - 1;

	for (struct hole *hole = nearest; hole < last; hole++)
		if (distance_to_next(hole) < distance_to_next(nearest))
			nearest = hole;
	if (nearest == last || (distance_to_next(nearest) && list->count <= HOLES_MAX))
		return false;
	*nearest = joined(nearest[0], nearest[1]);
	vector_remove(list, nearest + 1);
	return true;
}

void holes_add(struct holes *holes, struct hole hole)
{
	GUARD(&holes->lock);
	struct hole *place = vector_add(&holes->list);

	for (; place > holes->list.items && place[-1].begin > hole.begin; place--)
		place[0] = place[-1];
	*place = hole;
	WRITE_ONCE(holes->pending, true);
	while (join_nearest(&holes->list))
		;
}

hole_list holes_take(struct holes *holes)
{
	GUARD(&holes->lock);
	hole_list list = holes->list;

	holes->list = (hole_list){};
	WRITE_ONCE(holes->pending, false);
	return list;
}

void holes_remember(struct holes *holes, const hole_list *list)
{
	hole_list *reported = &holes->reported;

	vector_for_each(hole, list) {
		if (reported->count == HOLES_MAX) {
			struct hole *oldest = reported->items, both = joined(oldest[0], oldest[1]);

			oldest[1] = (struct hole){ both.begin, both.end, .uncounted = true };
			vector_remove(reported, oldest);
		}
		*vector_add(reported) = *hole;
	}
}

void holes_forget_before(struct holes *holes, u64 time)
{
	size_t kept = 0;

	vector_for_each(hole, &holes->reported)
		if (hole->end >= time)
			holes->reported.items[kept++] = *hole;
	holes->reported.count = kept;
}
