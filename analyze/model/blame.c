// SPDX-License-Identifier: MIT
/*
 * Attributes a batch of lock waits to the holds that caused them, with one sweep over time. For
 * each lock, the sweep integrates waiters / holders. A hold is blamed for the growth of that sum
 * while it lasts. A mutex's holds are logged in order, so only waits and read-lock holds are
 * sorted.
 */
#include "analyze/model/locks.h"
#include "common/base/order.h"

struct edge {
	u64 time;
	struct lock *lock;
	struct hold_site *site; /* NULL if it is a wait that begins or ends */
	int step;		/* 1 at a beginning, -1 at an end */
};

typedef VECTOR(struct edge) edge_list;

static void add_edges(edge_list *edges, const struct lock_interval *interval)
{
	if (interval->begin >= interval->end)
		return;
	*vector_add(edges) = (struct edge){ interval->begin, interval->lock, interval->site, 1 };
	*vector_add(edges) = (struct edge){ interval->end, interval->lock, interval->site, -1 };
}

static int compare_edges(const void *left, const void *right)
{
	const struct edge *a = left, *b = right;

	return order_of((uintptr_t)a->lock, (uintptr_t)b->lock) ?: order_of(a->time, b->time);
}

static void pass_edge(struct sweep *sweep, const struct edge *edge)
{
	if (sweep->holders > 0 && sweep->waiters && edge->time > sweep->time)
		sweep->sum +=
			(long double)sweep->waiters * (edge->time - sweep->time) / sweep->holders;
	sweep->time = max(sweep->time, edge->time);
	*(edge->site ? &sweep->holders : &sweep->waiters) += edge->step;
	if (edge->site)
		edge->site->caused -= edge->step * sweep->sum;
}

static void sweep_to(struct sweep *sweep, u64 time)
{
	for (; sweep->next != sweep->end && sweep->next->time <= time; sweep->next++)
		pass_edge(sweep, sweep->next);
}

static void sweep_hold(const struct lock_interval *hold)
{
	struct sweep *sweep = &hold->lock->sweep;

	sweep_to(sweep, hold->begin);
	if (!sweep->waiters && (sweep->next == sweep->end || sweep->next->time >= hold->end))
		return;
	pass_edge(sweep, &(struct edge){ hold->begin, hold->lock, hold->site, 1 });
	sweep_to(sweep, hold->end);
	pass_edge(sweep, &(struct edge){ hold->end, hold->lock, hold->site, -1 });
}

/* Leaves the holder unknown if holds dropped from the log could outweigh the best one found. */
static void find_main_holder(const struct locks *locks, struct lock_wait *wait)
{
	u64 end = wait->begin + wait->duration, most = 0, seen = 0, unheld;
	automap struct map overlaps = {};

	vector_for_each(hold, &locks->holds) {
		u64 overlap = hold->lock == wait->lock ?
				      elapsed(max(hold->begin, wait->begin), min(hold->end, end)) :
				      0;
		u64 *sum = overlap ? map_get(&overlaps, hold->site, u64) : NULL;

		seen += overlap;
		if (sum && (*sum += overlap) > most) {
			most = *sum;
			wait->holder = hold->site;
		}
	}
	unheld = elapsed(seen, wait->duration);
	if (wait->begin < locks->forgotten_until ? most < unheld :
						   !lock_is_explained(wait->lock, most, unheld))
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
		if (hold->end > first && hold->lock->batch > locks->batch &&
		    hold->lock->has_readers)
			add_edges(&edges, hold);
	vector_sort(&edges, compare_edges);
	vector_for_each(edge, &edges) {
		if (edge == edges.items || edge->lock != edge[-1].lock)
			edge->lock->sweep = (struct sweep){ edge };
		edge->lock->sweep.end = edge + 1;
	}
	vector_for_each(hold, &locks->holds)
		if (hold->end > first && hold->lock->sweep.end && !hold->lock->has_readers)
			sweep_hold(hold);
	vector_for_each(edge, &edges) {
		sweep_to(&edge->lock->sweep, ~0ULL);
		edge->lock->sweep = (struct sweep){};
	}
	worst_for_each(wait, locks->worst)
		if (!wait->is_matched)
			find_main_holder(locks, wait);
}
