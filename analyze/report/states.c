// SPDX-License-Identifier: MIT
/* `states`: how long each thread ran, waited for a CPU, a disk or a lock, and slept. */
#include "analyze/report.h"

struct thread_times {
	u64 busy; /* time neither asleep nor unknown, for ranking */
	u64 begin;
	u64 end;
	u64 times[STATE_COUNT];
	const struct thread *thread;
};

struct states {
	struct report_run run;
	struct map threads;
	struct map cgroups; /* the same, with one of its threads */
};

static void add_interval(struct thread_times *totals, const struct interval *interval)
{
	if (!totals->thread)
		*totals = (struct thread_times){ .begin = interval->begin,
						 .thread = interval->thread };
	totals->end = interval->end;
	totals->times[interval->state] += interval->end - interval->begin;
	if (interval->state != STATE_SLEEP && interval->state != STATE_UNKNOWN)
		totals->busy += interval->end - interval->begin;
}

static void on_interval(void *state, const struct interval *interval)
{
	struct states *states = state;
	struct thread_times *in_cgroup = NULL;

	add_interval(pool_map_get(states->run.pool, &states->threads, interval->thread,
				  struct thread_times),
		     interval);
	if (thread_is_traced(interval->thread))
		in_cgroup = report_cgroup_totals(&states->run, &states->cgroups, interval->thread,
						 sizeof(*in_cgroup));
	if (in_cgroup)
		add_interval(in_cgroup, interval);
}

/* Lock waits do not count as work, since pthread_join() is one. */
static u64 work_of(const struct thread_times *totals)
{
	return totals->busy - totals->times[STATE_LOCK];
}

static void emit_finding(struct answer *answer, struct thread_times **threads)
{
	static const char *const phrases[STATE_COUNT] = {
		NULL,
		"running",
		"waiting for a CPU",
		"waiting for a disk",
		"waiting for a lock",
		"asleep",
	};
	enum thread_state most = STATE_RUNNING;
	const struct thread_times *totals = *threads;
	u64 known;

	for (; *threads; threads++)
		if (work_of(*threads) > work_of(totals))
			totals = *threads;
	known = totals->end - totals->begin - totals->times[STATE_UNKNOWN];
	for (enum thread_state state = STATE_RUNNING; state < STATE_COUNT; state++)
		if (totals->times[state] > totals->times[most])
			most = state;
	if (!totals->times[most])
		return;
	answer_finding(answer, "The busiest thread, %s (%u), spent %.0f%% of %s%s %s.",
		       totals->thread->name, totals->thread->tid,
		       100.0 * totals->times[most] / known, show_duration(known).text,
		       totals->times[STATE_UNKNOWN] ? " that the trace shows" : "", phrases[most]);
}

static void conclude(void *state, struct answer *answer)
{
	struct states *states = state;
	autofree struct thread_times **threads =
		map_ranked(&states->threads, struct thread_times, busy);
	u64 missing = states->run.analysis->schedule.missing_switches, unknown = 0;

	for (struct thread_times **totals = threads; *totals; totals++)
		unknown += (*totals)->times[STATE_UNKNOWN];
	if (*threads)
		emit_finding(answer, threads);
	answer_count(answer, "missing_switches", missing);
	answer_count(answer, "unknown_ns", unknown);
	if (unknown)
		answer_finding(answer, "The trace does not show %s of the threads' time.",
			       show_duration(unknown).text);
	if (missing)
		answer_finding(answer, "Context switches missing from the trace: %s.",
			       show_count(missing).text);
	emit_futex_caveat(&states->run);
	report_cgroup_table(answer, &states->cgroups);
	map_for_each_ranked(struct thread_times, totals, &states->cgroups, busy)
		answer_row(answer, STATE_CELLS(totals->thread, totals->times),
			   report_cgroup_cell(totals));
	answer_table(answer, "threads", "Thread states", TABLE_RANKED);
	for (struct thread_times **each = threads, *totals; (totals = *each); each++)
		answer_row(answer, THREAD_CELLS(totals->thread),
			   TIME_CELL("begin", NULL, totals->begin),
			   TIME_CELL("end", NULL, totals->end),
			   DURATION_CELL("lifetime_ns", "LIFETIME", totals->end - totals->begin),
			   STATE_CELLS(totals->thread, totals->times));
}

TABLE_ROW(report, states) = {
	.name = "states",
	.summary = "Each thread's time: running, runnable, disk, lock, sleep.",
	.record = WORDS(SCHEDULE_RECORD, "--syscall=futex"),
	.needs = { SCHEDULE_NEEDS },
	.size = sizeof(struct states),
	.on_interval = on_interval,
	.conclude = conclude,
};
