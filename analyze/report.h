/* SPDX-License-Identifier: MIT */
/* A report is one file in report/ with one TABLE_ROW(report, ...). */
#ifndef WISP_ANALYZE_REPORT_H
#define WISP_ANALYZE_REPORT_H

#include "analyze/model/stack.h"
#include "analyze/stats/latencies.h"
#include "analyze/write/answer.h"
#include "common/base/error.h"
#include "common/base/table.h"
#include "common/base/units.h"

#define PARAMETERS_MAX 8

/* An option of one report. Those of one name must agree on whether they take a value. */
struct parameter {
	const char *name;
	const char *value; /* NULL for a flag */
	const char *help;
};

/* A report at work. It heads the report's own state. */
struct report_run {
	const struct report *report;
	struct analysis *analysis;
	struct pool *pool; /* the analysis's */
	struct answer *answer;
	const char *values[PARAMETERS_MAX]; /* NULL where none was given; "" for a flag */
	bool has_own_events;	  /* start() has found the events, so `needs` does not hold */
	struct table log;	  /* the report's, unless start() picks another */
	struct hole_index *holes; /* for the report's `paired` events */
	struct text scratch;
	u64 left_out; /* measurements in the span of which the trace shows too little */
};

enum graph_kind {
	GRAPH_NONE,
	GRAPH_FLAME,
	GRAPH_HEAT_MAP,
};

struct report {
	const char *name;
	const char *summary;
	const char *const *record;	   /* options of `wisp record`, as WORDS(); or NULL */
	const char *const *record_running; /* more, where nothing can be preloaded; or NULL */
	const char *const *stacks; /* those of their patterns whose events need a stack; or NULL */
	const char *needs[2];	   /* the trace must declare a match for each */
	const char *condition;	   /* of what commands they can be recorded; or NULL */
	struct parameter parameters[PARAMETERS_MAX];
	enum graph_kind graph;
	bool seeks;	 /* it needs no event from outside --begin and --end */
	bool filters;	 /* it takes --filter */
	bool only_asked; /* it needs parameters, so the page of all reports leaves it out */

	size_t size;
	struct table log; /* whose rows it gives while it reads */
	struct {
		const char *events; /* in which a hole spoils its measurements; or NULL */
		enum event_need need;
	} paired;
	const struct handler *handlers;
	void (*on_interval)(void *state, const struct interval *interval);
	int (*start)(void *state);
	/* Says what is known so far. `watch` calls it again and again. */
	void (*conclude)(void *state, struct answer *answer);
};

TABLE_DECLARE(report);

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* The three stay together, so that no recording begins or ends with wake-ups but no switches. */
#define SCHEDULE_STACKS WORDS("sched_switch", "sched_waking", "sched_wakeup_new")

/* NULL, with the error line set, for a name that no report has. */
const struct report *report_find(const char *name);

/* Fails, saying which command records them, if the trace lacks the report's events. */
int report_check_events(const struct report *report, const struct analysis *analysis);

/* @values may be NULL. The analysis owns the result. */
int report_start(const struct report *report, struct analysis *analysis, struct answer *answer,
		 const char *const *values, struct report_run **run);
/* Begins the answer, for the log to go into. */
void report_begin_answer(struct report_run *run);
/* Adds the conclusions and warnings, and ends the answer. */
void report_conclude(struct report_run *run);

/* A parameter's value. A bare number counts milliseconds. */
int report_parse_duration(const struct report_run *run, int parameter, u64 otherwise,
			  u64 *duration);

/*
 * Adds what lasted from @begin to @end, if it meets the span: to the total only its part in the
 * span, and to the distribution all of it if it ends there. @heat may be NULL.
 */
static inline bool report_add_duration(const struct report_run *run, struct histogram *times,
				       struct heat_map *heat, u64 begin, u64 end)
{
	const struct scope *scope = &run->analysis->scope;

	if (!span_meets(scope, begin, end))
		return false;
	histogram_add_part(run->pool, times, elapsed(begin, end), elapsed_in(scope, begin, end),
			   span_has(scope, end));
	if (heat)
		heat_map_add(heat, analysis_begin(run->analysis), min(end, scope->end),
			     elapsed(begin, end));
	return true;
}

/* A CELL_LINES cell for the next row, valid until the next call. NULL if it would not be shown. */
const char *report_format_stack(struct report_run *run, const struct stack *stack);

/* Visits a map's values by falling u64 @member. */
#define ranked_for_each(type, item, ranking)                                              \
	for (autofree type **item##_all = (ranking); item##_all; free(steal(item##_all))) \
		for (type **item##_at = item##_all, *item; (item = *item##_at); item##_at++)
#define map_for_each_ranked(type, item, map, member) \
	ranked_for_each(type, item, map_ranked(map, type, member))
/* The same for a map whose values are plain u64 counts. */
#define counts_for_each(count, map) ranked_for_each(u64, count, map_rank(map, 0))

/* In caveats.c: what else the trace lacks than the events that it lost. */
void emit_caveats(const struct report_run *run);
/* For a report of threads' states: a futex looks like any other sleep, unless its calls are there.
 */
void emit_futex_caveat(const struct report_run *run);

/* Adds to @command, for a shell, the trace and the options that chose the scope. */
void scope_write(const struct analysis *analysis, bool with_span, struct text *command);

static inline u64 lock_time_or_unknown(const struct thread *thread, u64 time)
{
	return time || host_has(thread->host, RECORDED_FUTEXES) ? time : NO_NUMBER;
}

/* Groups of cells that many tables share. */
#define ID_CELL(key, heading, id) INTEGER_CELL(key, heading, (id) == NO_ID ? NO_NUMBER : (id))
#define STACK_CELL(heading, run, stack) \
	CELL("stack", heading, CELL_LINES, .text = report_format_stack(run, stack))
#define NAMED_PROCESS_CELLS(process, name) \
	ID_CELL("pid", "PID", (process)->pid), TEXT_CELL("process", "PROCESS", name)
#define PROCESS_CELLS(thread) NAMED_PROCESS_CELLS((thread)->process, (thread)->name)
#define WHOLE_PROCESS_CELLS(process) NAMED_PROCESS_CELLS(process, process_name(process))
#define THREAD_CELLS(thread)                                                        \
	ID_CELL("pid", "PID", (thread)->pid), ID_CELL("tid", "TID", (thread)->tid), \
		TEXT_CELL("name", "THREAD", (thread)->name)
#define TIMING_CELLS(times)                                                                    \
	DURATION_CELL("total_ns", "TOTAL", (times)->total),                                    \
		DURATION_CELL("mean_ns", "MEAN",                                               \
			      (times)->count ? (times)->sum / (times)->count : NO_NUMBER),     \
		DURATION_CELL("p99_ns", "P99",                                                 \
			      (times)->count ? histogram_percentile(times, 0.99) : NO_NUMBER), \
		DURATION_CELL("max_ns", "MAX", (times)->longest)
#define STATE_CELLS(thread, times)                                                 \
	DURATION_CELL("running_ns", "RUNNING", (times)[STATE_RUNNING]),            \
		DURATION_CELL("runnable_ns", "RUNNABLE", (times)[STATE_RUNNABLE]), \
		DURATION_CELL("disk_ns", "DISK", (times)[STATE_DISK]),             \
		DURATION_CELL("lock_ns", "LOCK",                                   \
			      lock_time_or_unknown(thread, (times)[STATE_LOCK])),  \
		DURATION_CELL("sleep_ns", "SLEEP", (times)[STATE_SLEEP]),          \
		DURATION_CELL("unknown_ns", "UNKNOWN", (times)[STATE_UNKNOWN])

#endif
