// SPDX-License-Identifier: MIT
/* `locks`: wait and hold time for each lock, and who held it while others waited. */
#include <math.h>

#include "analyze/model/locks.h"
#include "analyze/report.h"

struct lock_report {
	struct report_run run;
	struct locks locks;
	struct histogram waits;
	struct heat_map heat;
};

/* Totals for all threads' holds of one lock from one call site. */
struct site_totals {
	u64 rank;
	long double caused;
	u64 held;
	u64 holds;
	u64 threads;
	const struct hold_site *worst;
};

#define LOCK_CELLS(lock)                                     \
	CELL("lock", "LOCK", CELL_ADDRESS, (lock)->address), \
		TEXT_CELL("symbol", "NAME", (lock)->name)
#define HOLDER_CELLS(report, site, heading, stack_heading)                           \
	INTEGER_CELL("holder_tid", "TID", (site) ? (site)->thread->tid : NO_NUMBER), \
		TEXT_CELL("holder", heading, (site) ? (site)->thread->name : NULL),  \
		STACK_CELL(stack_heading, &(report)->run, (site) ? (site)->stack : NULL)

static void on_wait(void *state, u64 begin, u64 end)
{
	struct lock_report *report = state;

	report_add_duration(&report->run, &report->waits, &report->heat, begin, end);
}

static int start(void *state)
{
	struct lock_report *report = state;

	report->locks = (struct locks){ on_wait, report };
	locks_listen(&report->locks, report->run.analysis);
	return 0;
}

/* Compares by the wait time caused, and then by the time held. */
static bool is_worse(long double caused, u64 held, long double other_caused, u64 other_held)
{
	return llroundl(caused) != llroundl(other_caused) ? caused > other_caused :
							    held > other_held;
}

static void gather_places(const struct locks *locks, struct map *places)
{
	map_for_each_ranked(struct hold_site, site, &locks->sites, held) {
		const void *key[] = { site->lock, site->stack };
		struct site_totals *place;

		if (!site->held && !site->holds && !llroundl(site->caused))
			continue;
		place = map_get(places, key, struct site_totals);
		place->caused += site->caused;
		place->rank = llroundl(place->caused);
		place->held += site->held;
		place->holds += site->holds;
		place->threads++;
		if (!place->worst ||
		    is_worse(site->caused, site->held, place->worst->caused, place->worst->held))
			place->worst = site;
	}
}

/* Who caused the waits for one lock. */
struct lock_blame {
	const struct site_totals *main;
	u64 caused; /* by all call sites */
};

static void blame_locks(struct site_totals **places, struct map *blames)
{
	for (struct site_totals *place; (place = *places); places++) {
		struct lock_blame *blame = map_get(blames, place->worst->lock, struct lock_blame);
		const struct site_totals *main = blame->main;

		blame->caused += place->rank;
		if (!main || is_worse(place->caused, place->held, main->caused, main->held))
			blame->main = place;
	}
}

/* Returns NULL if a holder that the trace does not show may have caused more waiting. */
static const struct hold_site *main_holder(const struct lock_blame *blame, const struct lock *lock)
{
	u64 unheld = elapsed(blame->caused + lock->unexplained, lock->waited);

	if (!blame->main || blame->main->rank < lock->unexplained ||
	    (lock->contended && !lock_is_explained(lock, blame->main->rank, unheld)))
		return NULL;
	return blame->main->worst;
}

static void emit_lock(struct lock_report *report, struct answer *answer, const struct lock *lock,
		      const struct lock_blame *blame)
{
	const struct hold_site *holder = main_holder(blame, lock);

	answer_row(answer, WHOLE_PROCESS_CELLS(lock->user->process), LOCK_CELLS(lock),
		   COUNT_CELL("acquisitions", "TAKEN", lock->acquisitions),
		   COUNT_CELL("contended", "CONTENDED", lock->contended),
		   DURATION_CELL("wait_ns", "WAITED", lock->waited),
		   DURATION_CELL("max_wait_ns", "MAX", lock->longest_wait),
		   DURATION_CELL("unblamed_ns", "NO HOLDER", elapsed(blame->caused, lock->waited)),
		   DURATION_CELL("hold_ns", "HELD", lock->has_holds ? lock->held : NO_NUMBER),
		   DURATION_CELL("max_hold_ns", "MAX",
				 lock->has_holds ? lock->longest_hold : NO_NUMBER),
		   HOLDER_CELLS(report, holder, "MAIN HOLDER", "WHICH TOOK IT AT"));
}

static void emit_place(struct lock_report *report, struct answer *answer,
		       const struct site_totals *place)
{
	const struct hold_site *site = place->worst;

	answer_row(answer, DURATION_CELL("caused_ns", "OTHERS WAITED", place->rank),
		   DURATION_CELL("hold_ns", "HELD", place->held),
		   COUNT_CELL("holds", "TIMES", place->holds),
		   ID_CELL("pid", "PID", site->thread->process->pid), LOCK_CELLS(site->lock),
		   COUNT_CELL("threads", "THREADS", place->threads),
		   HOLDER_CELLS(report, site, "MOSTLY", "TAKEN AT"));
}

static void emit_finding(const struct lock_report *report, struct answer *answer,
			 const struct lock *worst)
{
	autofree char *address = worst ? string_printf("0x%llx", worst->address) : NULL;

	if (report->waits.total)
		answer_finding(answer, "Threads waited %s for locks; %s of it was for %s.",
			       show_duration(report->waits.total).text,
			       show_duration(worst->waited).text, worst->name ?: address);
	else if (worst)
		answer_finding(answer, "The trace shows no wait for a lock.");
}

static void conclude(void *state, struct answer *answer)
{
	struct lock_report *report = state;
	struct locks *locks = &report->locks;
	autofree struct lock **ranked = map_ranked(&locks->locks, struct lock, waited);
	automap struct map by_place = {}, by_lock = {};
	autofree struct site_totals **places = NULL;

	locks_catch_up(locks);
	gather_places(locks, &by_place);
	places = map_ranked(&by_place, struct site_totals, rank);
	blame_locks(places, &by_lock);
	report->run.left_out = locks->untimed;
	emit_finding(report, answer, *ranked);
	answer_table(answer, "locks", "Locks", TABLE_RANKED | TABLE_SPARSE);
	for (struct lock **lock = ranked; *lock; lock++)
		if ((*lock)->in_scope)
			emit_lock(report, answer, *lock,
				  map_get(&by_lock, *lock, struct lock_blame));
	answer_table(answer, "holders", "Who held them while others waited",
		     TABLE_RANKED | TABLE_SPARSE);
	for (struct site_totals **place = places; *place && (*place)->rank; place++)
		emit_place(report, answer, *place);
	answer_table(answer, "worst", "Longest waits", TABLE_SPARSE);
	worst_for_each(wait, locks->worst)
		answer_row(answer, TIME_CELL("time", "TIME", wait->begin),
			   THREAD_CELLS(wait->thread),
			   DURATION_CELL("duration_ns", "WAITED", wait->duration),
			   LOCK_CELLS(wait->lock),
			   HOLDER_CELLS(report, wait->holder, "HOLDER", "WHICH TOOK IT AT"));
	answer_histogram(answer, "latency", "Waits", CELL_DURATION, &report->waits);
	answer_heat_map(answer, "Waits for locks", &report->heat);
}

TABLE_ROW(report, locks) = {
	.name = "locks",
	.summary = "Wait and hold time for each lock, and its holder.",
	.record = WORDS("--with", "locks", "--context", "procname", PROCESS_RECORD),
	.needs = { "pthread:mutex_lock " ACQUISITIONS },
	.condition = "of a dynamically linked program that takes pthread locks",
	.graph = GRAPH_HEAT_MAP,
	.size = sizeof(struct lock_report),
	.start = start,
	.conclude = conclude,
};
