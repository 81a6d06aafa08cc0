// SPDX-License-Identifier: MIT
/* `runq`: the time from becoming runnable, by a wake-up or preemption, to getting a CPU. */
#include "analyze/report.h"

struct waiter {
	struct histogram times;
	u64 preemptions;
	const struct thread *thread;
};

#define WAITER_CELLS(waiter)                                                   \
	COUNT_CELL("waits", "WAITS", (waiter)->times.count),                   \
		COUNT_CELL("preemptions", "PREEMPTED", (waiter)->preemptions), \
		TIMING_CELLS(&(waiter)->times)

struct runq_wait {
	u64 duration;
	u64 begin;
	const struct thread *thread;
	const char *behind; /* the thread that ran before it */
	u32 cpu;
};

struct runq {
	struct report_run run;
	struct map by_thread, by_cgroup; /* of struct waiter */
	struct histogram times;
	struct heat_map heat;
	struct runq_wait worst[WORST_CASES];
};

/* Adds a wait to the worst cases, replacing any earlier part of it from a live report. */
static void rank(struct runq *runq, const struct interval *interval)
{
	const struct event *event = interval->event;
	struct runq_wait *wait = runq->worst, *last = runq->worst + WORST_CASES - 1;

	while (wait < last && (wait->thread != interval->thread || wait->begin != interval->began))
		wait++;
	if (wait->thread == interval->thread && wait->begin == interval->began) {
		memmove(wait, wait + 1, (last - wait) * sizeof(*wait));
		*last = (struct runq_wait){};
	}
	wait = worst_add(runq->worst, interval->ended - interval->began);
	if (!wait)
		return;
	*wait = (struct runq_wait){ wait->duration, interval->began, interval->thread,
				    .cpu = NO_ID };
	if (!event)
		return;
	wait->cpu = event->cpu;
	wait->behind = analysis_name(runq->run.analysis,
				     event_text(event, class_field(event->class, "prev_comm")));
}

/* An unfinished wait counts up to the end of the trace. */
static void on_interval(void *state, const struct interval *interval)
{
	u64 duration = interval->ended - interval->began, part = interval->end - interval->begin;
	struct runq *runq = state;
	const struct analysis *analysis = runq->run.analysis;
	bool ends_here = span_has(&analysis->scope, interval->ended);
	struct waiter *waiters[2]; /* the thread's, and its cgroup's or NULL */

	if (interval->state != STATE_RUNNABLE)
		return;
	if (interval->open && !interval->goes_on) {
		runq->run.left_out += ends_here;
		return;
	}
	ends_here &= !interval->open;
	waiters[0] =
		pool_map_get(runq->run.pool, &runq->by_thread, interval->thread, struct waiter);
	waiters[0]->thread = interval->thread;
	waiters[1] = report_cgroup_totals(&runq->run, &runq->by_cgroup, interval->thread,
					  sizeof(**waiters));
	for (int i = 0; i < 2 && waiters[i]; i++) {
		waiters[i]->preemptions += interval->thread->preempted && ends_here;
		histogram_add_part(runq->run.pool, &waiters[i]->times, duration, part, ends_here);
	}
	histogram_add_part(runq->run.pool, &runq->times, duration, part, ends_here);
	if (!interval->open)
		heat_map_add(&runq->heat, analysis_begin(analysis), interval->end, duration);
	if (duration > runq->worst[WORST_CASES - 1].duration)
		rank(runq, interval);
}

#define PREEMPTED "prev_tid != 0 && prev_state == 0"

static bool count(const char *const *values, struct count_plan *plan)
{
	const struct rule_kind *kind = RULE_KIND(TRACEPOINT);
	struct count_spec starts = COUNTS_TIME("wait", COUNT_START);

	count_plan_add(plan, kind, "sched_waking", NULL, starts, NULL, "tid");
	count_plan_add(plan, kind, "sched_wakeup_new", NULL, starts, NULL, "tid");
	count_plan_add(plan, kind, "sched_switch", PREEMPTED, starts, NULL, "prev_tid");
	count_plan_add(plan, kind, "sched_switch", PREEMPTED, COUNTS_HITS, "prev_tid", NULL);
	count_plan_add(plan, kind, "sched_switch", NULL, COUNTS_TIME("wait", COUNT_END),
		       "next_tid,next_comm,prev_comm", "next_tid");
	return true;
}

enum {
	WAITER = TIMED_FIELD_COUNT,
	WAITER_NAME,
	BEHIND,
};

/* The rows of one period are in no order, so the name that a thread began with must not win. */
static void note_name(const struct hit *hit, struct thread *thread)
{
	const struct thread *leader = thread->process->leader;

	if (leader == thread ? !thread->process->execs : hit_name(hit, WAITER_NAME) != leader->name)
		thread_rename(hit->analysis, thread, hit_text(hit, WAITER_NAME));
}

static void on_row(void *state, const struct hit *hit)
{
	struct thread *thread = counted_thread(hit, WAITER);
	struct many times = counted_times(hit, 0);
	struct runq *runq = state;
	struct waiter *waiter;
	struct runq_wait *wait;

	if (!tid_is_real(thread->tid) || !thread_is_traced(thread) ||
	    !scope_has_thread(runq->run.scope, thread))
		return;
	waiter = pool_map_get(hit->pool, &runq->by_thread, thread, struct waiter);
	waiter->thread = thread;
	if (!hit->fields[BEHIND]) {
		waiter->preemptions += times.count;
		return;
	}
	note_name(hit, thread);
	histogram_add_many(hit->pool, &waiter->times, times);
	histogram_add_many(hit->pool, &runq->times, times);
	worst_for_each(known, runq->worst)
		if (known->thread == thread && known->duration == times.max)
			return;
	if ((wait = worst_add(runq->worst, times.max)))
		*wait = (struct runq_wait){ times.max, NO_NUMBER, thread, hit_name(hit, BEHIND),
					    hit->event->cpu };
}

static void conclude(void *state, struct answer *answer)
{
	struct runq *runq = state;

	if (runq->worst->duration)
		answer_finding(answer,
			       "Threads waited %s for a CPU; the longest wait was %s%s, by %s.",
			       show_duration(runq->times.total).text,
			       runq->worst->cpu == NO_ID ? "at least " : "",
			       show_duration(runq->times.longest).text, runq->worst->thread->name);
	answer_histogram(answer, "latency", "Wait for a CPU", CELL_DURATION, &runq->times);
	answer_heat_map(answer, "Wait for a CPU", &runq->heat);
	report_cgroup_table(answer, &runq->by_cgroup);
	map_for_each_ranked(struct waiter, waiter, &runq->by_cgroup, times.total)
		answer_row(answer, WAITER_CELLS(waiter), report_cgroup_cell(waiter));
	answer_table(answer, "threads", "By thread", TABLE_RANKED);
	map_for_each_ranked(struct waiter, waiter, &runq->by_thread, times.total)
		answer_row(answer, THREAD_CELLS(waiter->thread), WAITER_CELLS(waiter));
	answer_table(answer, "worst", "Longest waits", TABLE_PLAIN);
	worst_for_each(wait, runq->worst)
		answer_row(answer, TIME_CELL("time", "TIME", wait->begin),
			   THREAD_CELLS(wait->thread),
			   DURATION_CELL("duration_ns", "WAITED", wait->duration),
			   ID_CELL("cpu", "CPU", wait->cpu),
			   TEXT_CELL("behind", "BEHIND", wait->behind));
}

TABLE_ROW(report, runq) = {
	.name = "runq",
	.summary = "Time spent waiting for a CPU.",
	.record = WORDS(SCHEDULE_RECORD),
	.count = count,
	.needs = { SCHEDULE_NEEDS },
	.graph = GRAPH_HEAT_MAP,
	.size = sizeof(struct runq),
	.row_handlers = HANDLERS(HANDLE_ALL("count:sched_switch", on_row, TIMED_FIELDS,
					    "next_tid|prev_tid", "next_comm", "prev_comm")),
	.on_interval = on_interval,
	.conclude = conclude,
};
