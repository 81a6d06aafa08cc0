// SPDX-License-Identifier: MIT
/* Wait and hold time for each lock, and who held it while others waited. */
#include <math.h>

#include "analyze/model/locks.h"
#include "analyze/report.h"

struct lock_report {
	struct inquiry inquiry;
	struct locks locks;
	struct histogram waits;
	struct heat_map heat;
};

/* All threads' holds of one lock from one place. */
struct place {
	u64 rank;
	long double caused;
	u64 held;
	u64 holds;
	u64 threads;
	const struct grip *worst;
};

#define LOCK_COLUMNS                        \
	{ "lock", "LOCK", CELL_ADDRESS },   \
	{                                   \
		"symbol", "NAME", CELL_TEXT \
	}
#define LOCK_CELLS(lock)             \
	{ (lock)->address },         \
	{                            \
		.text = (lock)->name \
	}
#define HOLDER_CELLS(report, grip)                                                       \
	{ (grip) ? (grip)->thread->tid : NO_NUMBER },                                    \
		{ .text = (grip) ? (grip)->thread->name : NULL },                        \
	{                                                                                \
		.text = inquiry_stack(&(report)->inquiry, (grip) ? (grip)->stack : NULL) \
	}

static void take_wait(void *state, u64 begin, u64 end)
{
	struct lock_report *report = state;

	inquiry_time(&report->inquiry, &report->waits, &report->heat, begin, end);
}

static int start(void *state)
{
	struct lock_report *report = state;

	report->locks = (struct locks){ take_wait, report };
	locks_listen(&report->locks, report->inquiry.analysis);
	return 0;
}

/* By the waiting that each caused; failing that, by how long each held the lock. */
static bool is_worse(long double caused, u64 held, long double other_caused, u64 other_held)
{
	return llroundl(caused) != llroundl(other_caused) ? caused > other_caused :
							    held > other_held;
}

static void gather_places(const struct locks *locks, struct map *places)
{
	map_for_each_ranked(struct grip, grip, &locks->grips, held) {
		const void *key[] = { grip->lock, grip->stack };
		struct place *place;

		if (!grip->held && !grip->holds && !llroundl(grip->caused))
			continue;
		place = map_get(places, key, struct place);
		place->caused += grip->caused;
		place->rank = llroundl(place->caused);
		place->held += grip->held;
		place->holds += grip->holds;
		place->threads++;
		if (!place->worst ||
		    is_worse(grip->caused, grip->held, place->worst->caused, place->worst->held))
			place->worst = grip;
	}
}

/* Of one lock. */
struct verdict {
	const struct place *main;
	u64 caused; /* by all places */
};

static void judge_locks(struct place **places, struct map *verdicts)
{
	for (struct place *place; (place = *places); places++) {
		struct verdict *verdict = map_get(verdicts, place->worst->lock, struct verdict);
		const struct place *main = verdict->main;

		verdict->caused += place->rank;
		if (!main || is_worse(place->caused, place->held, main->caused, main->held))
			verdict->main = place;
	}
}

/* Unless somebody whom the trace does not show may have caused more. */
static const struct grip *main_holder(const struct verdict *verdict, const struct lock *lock)
{
	u64 unheld = elapsed(verdict->caused + lock->unexplained, lock->waited);

	if (!verdict->main || verdict->main->rank < lock->unexplained ||
	    (lock->contended && !lock_is_explained(lock, verdict->main->rank, unheld)))
		return NULL;
	return verdict->main->worst;
}

static void say_lock(struct lock_report *report, struct answer *answer, const struct lock *lock,
		     const struct verdict *verdict)
{
	const struct grip *holder = main_holder(verdict, lock);

	answer_row(answer, WHOLE_PROCESS_CELLS(lock->user->process), LOCK_CELLS(lock),
		   { lock->acquisitions }, { lock->contended }, { lock->waited },
		   { lock->longest_wait }, { elapsed(verdict->caused, lock->waited) },
		   { lock->has_holds ? lock->held : NO_NUMBER },
		   { lock->has_holds ? lock->longest_hold : NO_NUMBER },
		   HOLDER_CELLS(report, holder));
}

static void say_place(struct lock_report *report, struct answer *answer, const struct place *place)
{
	const struct grip *grip = place->worst;

	answer_row(answer, { place->rank }, { place->held }, { place->holds },
		   ID_CELL(grip->thread->process->pid), LOCK_CELLS(grip->lock), { place->threads },
		   HOLDER_CELLS(report, grip));
}

static void say_wait(struct lock_report *report, struct answer *answer, const struct wait *wait)
{

	answer_row(answer, { wait->begin }, THREAD_CELLS(wait->thread), { wait->duration },
		   LOCK_CELLS(wait->lock), HOLDER_CELLS(report, wait->holder));
}

static void say_finding(const struct lock_report *report, struct answer *answer,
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
	autofree struct place **places = NULL;

	locks_catch_up(locks);
	gather_places(locks, &by_place);
	places = map_ranked(&by_place, struct place, rank);
	judge_locks(places, &by_lock);
	report->inquiry.left_out = locks->untimed;
	say_finding(report, answer, *ranked);
	answer_table(answer, "locks", "Locks", TABLE_RANKED | TABLE_SPARSE, PROCESS_COLUMNS,
		     LOCK_COLUMNS, { "acquisitions", "TAKEN", CELL_COUNT },
		     { "contended", "CONTENDED", CELL_COUNT },
		     { "wait_ns", "WAITED", CELL_DURATION },
		     { "max_wait_ns", "MAX", CELL_DURATION },
		     { "unblamed_ns", "NO HOLDER", CELL_DURATION },
		     { "hold_ns", "HELD", CELL_DURATION }, { "max_hold_ns", "MAX", CELL_DURATION },
		     { "holder_tid", "TID", CELL_ID }, { "holder", "MAIN HOLDER", CELL_TEXT },
		     { "stack", "WHICH TOOK IT AT", CELL_LINES });
	for (struct lock **lock = ranked; *lock; lock++)
		if ((*lock)->wanted)
			say_lock(report, answer, *lock, map_get(&by_lock, *lock, struct verdict));
	answer_table(answer, "holders", "Who held them while others waited",
		     TABLE_RANKED | TABLE_SPARSE, { "caused_ns", "OTHERS WAITED", CELL_DURATION },
		     { "hold_ns", "HELD", CELL_DURATION }, { "holds", "TIMES", CELL_COUNT },
		     { "pid", "PID", CELL_ID }, LOCK_COLUMNS, { "threads", "THREADS", CELL_COUNT },
		     { "holder_tid", "TID", CELL_ID }, { "holder", "MOSTLY", CELL_TEXT },
		     { "stack", "TAKEN AT", CELL_LINES });
	for (struct place **place = places; *place && (*place)->rank; place++)
		say_place(report, answer, *place);
	answer_table(answer, "worst", "Longest waits", TABLE_SPARSE, { "time", "TIME", CELL_TIME },
		     THREAD_COLUMNS, { "duration_ns", "WAITED", CELL_DURATION }, LOCK_COLUMNS,
		     { "holder_tid", "TID", CELL_ID }, { "holder", "HOLDER", CELL_TEXT },
		     { "stack", "WHICH TOOK IT AT", CELL_LINES });
	for (int i = 0; i < WORST_CASES && locks->worst[i].duration; i++)
		say_wait(report, answer, &locks->worst[i]);
	answer_histogram(answer, "latency", "Waits", CELL_DURATION, &report->waits);
	answer_heat_map(answer, "Waits for locks", &report->heat);
}

TABLE_ROW(report, locks) = {
	.name = "locks",
	.summary = "Wait and hold time for each lock, and its holder.",
	.record = WORDS("--with", "locks", "--context", "procname", PROCESS_RECORD),
	.needs = { "pthread:mutex_lock " ACQUISITIONS },
	.proviso = "of a dynamically linked program that takes pthread locks",
	.picture = PICTURE_HEAT_MAP,
	.size = sizeof(struct lock_report),
	.start = start,
	.conclude = conclude,
};
