// SPDX-License-Identifier: MIT
/* Where each thread's time went. */
#include "analyze/report.h"

struct life {
	u64 busy; /* all but sleep and the unknown; it ranks the threads */
	u64 begin;
	u64 end;
	u64 times[STATE_COUNT];
	const struct thread *thread;
};

struct states {
	struct inquiry inquiry;
	struct map lives;
};

static void take_interval(void *state, const struct interval *interval)
{
	struct states *states = state;
	struct life *life =
		pool_map_get(states->inquiry.pool, &states->lives, interval->thread, struct life);

	if (!life->thread)
		*life = (struct life){ .begin = interval->begin, .thread = interval->thread };
	life->end = interval->end;
	life->times[interval->state] += interval->end - interval->begin;
	if (interval->state != STATE_SLEEP && interval->state != STATE_UNKNOWN)
		life->busy += interval->end - interval->begin;
}

/* One that waits for a lock may only be joining the others. */
static u64 work_of(const struct life *life)
{
	return life->busy - life->times[STATE_LOCK];
}

static void say_finding(struct answer *answer, struct life **lives)
{
	static const char *const doings[STATE_COUNT] = {
		NULL,
		"running",
		"waiting for a CPU",
		"waiting for a disk",
		"waiting for a lock",
		"asleep",
	};
	enum thread_state most = STATE_RUNNING;
	const struct life *life = *lives;
	u64 known;

	for (; *lives; lives++)
		if (work_of(*lives) > work_of(life))
			life = *lives;
	known = life->end - life->begin - life->times[STATE_UNKNOWN];
	for (enum thread_state state = STATE_RUNNING; state < STATE_COUNT; state++)
		if (life->times[state] > life->times[most])
			most = state;
	if (!life->times[most])
		return;
	answer_finding(answer, "The busiest thread, %s (%u), spent %.0f%% of %s%s %s.",
		       life->thread->name, life->thread->tid, 100.0 * life->times[most] / known,
		       show_duration(known).text,
		       life->times[STATE_UNKNOWN] ? " that the trace shows" : "", doings[most]);
}

static void conclude(void *state, struct answer *answer)
{
	struct states *states = state;
	autofree struct life **lives = map_ranked(&states->lives, struct life, busy);
	u64 missing = states->inquiry.analysis->schedule.missing_switches, unknown = 0;

	for (struct life **life = lives; *life; life++)
		unknown += (*life)->times[STATE_UNKNOWN];
	if (*lives)
		say_finding(answer, lives);
	answer_count(answer, "missing_switches", missing);
	answer_count(answer, "unknown_ns", unknown);
	if (unknown)
		answer_finding(answer, "The trace does not show %s of the threads' time.",
			       show_duration(unknown).text);
	if (missing)
		answer_finding(answer, "Context switches missing from the trace: %s.",
			       show_count(missing).text);
	say_if_locks_are_untold(&states->inquiry);
	answer_table(answer, "threads", "Thread states", TABLE_RANKED);
	for (struct life **each = lives, *life; (life = *each); each++)
		answer_row(answer, THREAD_CELLS(life->thread),
			   TIME_CELL("begin", NULL, life->begin), TIME_CELL("end", NULL, life->end),
			   DURATION_CELL("lifetime_ns", "LIFETIME", life->end - life->begin),
			   STATE_CELLS(life->thread, life->times));
}

TABLE_ROW(report, states) = {
	.name = "states",
	.summary = "Each thread's time: running, runnable, disk, lock, sleep.",
	.record = WORDS(SCHEDULE_RECORD, "--syscall=futex"),
	.needs = { SCHEDULE_NEEDS },
	.size = sizeof(struct states),
	.on_interval = take_interval,
	.conclude = conclude,
};
