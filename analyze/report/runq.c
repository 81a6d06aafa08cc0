// SPDX-License-Identifier: MIT
/* `runq`: the time from becoming runnable, by a wake-up or preemption, to getting a CPU. */
#include "analyze/report.h"

struct waiter {
	struct histogram times;
	u64 preemptions;
	const struct thread *thread;
};

struct runq_wait {
	u64 duration;
	u64 begin;
	const struct thread *thread;
	const char *behind; /* the thread that ran before it */
	u32 cpu;
};

struct runq {
	struct report_run run;
	struct map by_thread;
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
	struct waiter *waiter;

	if (interval->state != STATE_RUNNABLE)
		return;
	if (interval->open && !interval->goes_on) {
		runq->run.left_out += ends_here;
		return;
	}
	ends_here &= !interval->open;
	waiter = pool_map_get(runq->run.pool, &runq->by_thread, interval->thread, struct waiter);
	waiter->thread = interval->thread;
	waiter->preemptions += interval->thread->preempted && ends_here;
	histogram_add_part(runq->run.pool, &waiter->times, duration, part, ends_here);
	histogram_add_part(runq->run.pool, &runq->times, duration, part, ends_here);
	if (!interval->open)
		heat_map_add(&runq->heat, analysis_begin(analysis), interval->end, duration);
	if (duration > runq->worst[WORST_CASES - 1].duration)
		rank(runq, interval);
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
	answer_table(answer, "threads", "By thread", TABLE_RANKED);
	map_for_each_ranked(struct waiter, waiter, &runq->by_thread, times.total)
		answer_row(answer, THREAD_CELLS(waiter->thread),
			   COUNT_CELL("waits", "WAITS", waiter->times.count),
			   COUNT_CELL("preemptions", "PREEMPTED", waiter->preemptions),
			   TIMING_CELLS(&waiter->times));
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
	.needs = { SCHEDULE_NEEDS },
	.graph = GRAPH_HEAT_MAP,
	.size = sizeof(struct runq),
	.on_interval = on_interval,
	.conclude = conclude,
};
