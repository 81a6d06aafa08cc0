// SPDX-License-Identifier: MIT
/*
 * Shares a batch of waits among the holds of their locks, in one sweep over both. Along each lock's
 * time it adds up waiters / holders; a hold is to blame for what that sum gains while it lasts.
 */
#include "analyze/model/locks.h"
#include "common/base/order.h"

struct edge {
	const struct lock *lock;
	u64 time;
	struct grip *grip; /* NULL for a wait's */
	int step;	   /* 1 at a beginning, -1 at an end */
};

typedef VECTOR(struct edge) edge_list;

static void add_edges(edge_list *edges, const struct stretch *stretch)
{
	if (stretch->begin >= stretch->end)
		return;
	*vector_add(edges) = (struct edge){ stretch->lock, stretch->begin, stretch->grip, 1 };
	*vector_add(edges) = (struct edge){ stretch->lock, stretch->end, stretch->grip, -1 };
}

static int compare_edges(const void *left, const void *right)
{
	const struct edge *a = left, *b = right;

	return order_of((uintptr_t)a->lock, (uintptr_t)b->lock) ?: order_of(a->time, b->time);
}

static void sweep(const edge_list *edges)
{
	s64 waiters = 0, holders = 0;
	long double sum = 0;

	vector_for_each(edge, edges) {
		if (holders > 0)
			sum += (long double)waiters * (edge->time - edge[-1].time) / holders;
		*(edge->grip ? &holders : &waiters) += edge->step;
		if (edge->grip)
			edge->grip->caused -= edge->step * sum;
	}
}

/* Holds that the log has forgotten may add up to more than any that it has. */
static void find_main_holder(const struct locks *locks, struct wait *wait)
{
	u64 end = wait->begin + wait->duration, most = 0, seen = 0;
	automap struct map overlaps = {};

	vector_for_each(hold, &locks->holds) {
		u64 overlap = hold->lock == wait->lock ?
				      elapsed(max(hold->begin, wait->begin), min(hold->end, end)) :
				      0;
		u64 *sum = overlap ? map_get(&overlaps, hold->grip, u64) : NULL;

		seen += overlap;
		if (sum && (*sum += overlap) > most) {
			most = *sum;
			wait->holder = hold->grip;
		}
	}
	if (wait->begin < locks->forgotten_until && most < elapsed(seen, wait->duration))
		wait->holder = NULL;
	wait->is_matched = true;
}

void blame_waits(struct locks *locks)
{
	autofree edge_list edges = {};
	u64 first = ~0ULL;

	vector_for_each(wait, &locks->waits) {
		add_edges(&edges, wait);
		first = min(first, wait->begin);
	}
	vector_for_each(hold, &locks->holds)
		if (hold->end > first && hold->lock->batch > locks->batch)
			add_edges(&edges, hold);
	vector_sort(&edges, compare_edges);
	sweep(&edges);
	for (struct wait *wait = locks->worst; wait < locks->worst + WORST_CASES; wait++)
		if (wait->duration && !wait->is_matched)
			find_main_holder(locks, wait);
}
