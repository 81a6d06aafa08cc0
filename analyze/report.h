/* SPDX-License-Identifier: MIT */
/*
 * Reports. Each is one file in report/ with one TABLE_ROW(report, ...), which names the events to
 * record and the handlers for them. The handlers collect totals in the report's state, and
 * conclude() writes those to an answer (write/answer.h). The analysis owns the state, so a report
 * that allocates from the pool frees nothing.
 */
#ifndef WISP_ANALYZE_REPORT_H
#define WISP_ANALYZE_REPORT_H

#include "analyze/model/counted.h"
#include "analyze/model/stack.h"
#include "analyze/stats/latencies.h"
#include "analyze/write/answer.h"
#include "common/base/error.h"
#include "common/base/table.h"
#include "common/base/units.h"

#define PARAMETERS_MAX 8

/* A report's command-line option. Reports that share a name must agree on `value`. */
struct parameter {
	const char *name;
	const char *value; /* NULL for a flag */
	const char *help;
};

/* One run of a report. It must be the first member of the report's state. */
struct report_run {
	const struct report *report;
	struct analysis *analysis;
	struct pool *pool; /* the analysis's, like the scope */
	const struct scope *scope;
	struct answer *answer;
	const char *values[PARAMETERS_MAX]; /* NULL where none was given; "" for a flag */
	bool has_own_events;	  /* start() has checked for events itself, so skip `needs` */
	struct table log;	  /* the report's `log`, unless start() sets another */
	struct hole_index *holes; /* for the report's `paired` events */
	struct text scratch;
	u64 left_out; /* measurements in the span that a hole made unreliable */
};

enum graph_kind {
	GRAPH_NONE,
	GRAPH_FLAME,
	GRAPH_HEAT_MAP,
};

struct report {
	const char *name;
	const char *summary;
	const char *const *record; /* options of `wisp record`, as WORDS(); or NULL */
	bool record_is_default;	   /* `wisp watch` takes those only if the user names no event */
	const char *const *record_running; /* more options, if nothing can be preloaded */
	const char *const *stacks;	   /* which of those events need stacks; or NULL */
	/* Plans what `wisp watch` can count instead, or returns false. It may be NULL. */
	bool (*count)(const char *const *values, struct count_plan *plan);
	const char *needs[2];  /* the trace must declare a match for each */
	const char *condition; /* which commands have those events; or NULL */
	struct parameter parameters[PARAMETERS_MAX];
	enum graph_kind graph;
	bool seeks;	 /* it needs no event from outside --begin and --end */
	bool filters;	 /* it takes --filter */
	bool only_asked; /* it needs parameters, so the HTML page leaves it out */

	size_t size;
	struct table log; /* an optional table that gets rows while events are read */
	struct {
		const char *events; /* whose holes spoil its measurements; or NULL */
		enum event_need need;
	} paired;
	const struct handler *handlers;
	const struct handler *row_handlers; /* for what count() planned */
	void (*on_interval)(void *state, const struct interval *interval);
	int (*start)(void *state);
	/* Writes the results so far. `wisp watch` calls it repeatedly. */
	void (*conclude)(void *state, struct answer *answer);
};

TABLE_DECLARE(report);

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* Keep these together, so that no recording begins or ends with wake-ups but no switches. */
#define SCHEDULE_STACKS WORDS("sched_switch", "sched_waking", "sched_wakeup_new")

/* Returns NULL, and sets the failure message, if there is no such report. */
const struct report *report_find(const char *name);

/* Fails if the trace lacks the report's events. The message says how to record them. */
int report_check_events(const struct report *report, const struct analysis *analysis);

/* @values may be NULL. The analysis owns the result. */
int report_start(const struct report *report, struct analysis *analysis, struct answer *answer,
		 const char *const *values, struct report_run **run);
/* Call before reading events, since the log's rows go straight into the answer. */
void report_begin_answer(struct report_run *run);
/* Adds the conclusions and warnings, and ends the answer. */
void report_conclude(struct report_run *run);

/* Parses a parameter as a duration. A bare number is in milliseconds. */
int report_parse_duration(const struct report_run *run, int parameter, u64 otherwise,
			  u64 *duration);

/*
 * Adds a duration if it overlaps the span, and returns whether it does. The total gets the part
 * inside the span. The distribution gets all of it, if it ends there. @heat may be NULL.
 */
static inline bool report_add_duration(const struct report_run *run, struct histogram *times,
				       struct heat_map *heat, u64 begin, u64 end)
{
	if (!span_meets(run->scope, begin, end))
		return false;
	histogram_add_part(run->pool, times, elapsed(begin, end),
			   elapsed_in(run->scope, begin, end), span_has(run->scope, end));
	if (heat)
		heat_map_add(heat, analysis_begin(run->analysis), min(end, run->scope->end),
			     elapsed(begin, end));
	return true;
}

/* A CELL_LINES cell for the next row, valid until the next call. NULL if it would not be shown. */
const char *report_format_stack(struct report_run *run, const struct stack *stack);

/*
 * A zeroed value for each cgroup, in @map. NULL if the trace does not say where threads are.
 * Rows of counts come too late for that.
 */
static inline void *report_cgroup_totals(const struct report_run *run, struct map *map,
					 const struct thread *thread, size_t size)
{
	if (likely(!run->analysis->cgroups.by_id.count) || run->scope->is_counted)
		return NULL;
	return pool_map_enter(run->pool, map, &thread->cgroup, sizeof(thread->cgroup), size);
}

/* Opens the table for such a map, if it has any. Text leaves out a table of one group. */
void report_cgroup_table(struct answer *answer, const struct map *map);
struct cell report_cgroup_cell(const void *totals);

/* These visit a map's values from the greatest u64 @member down. Ties keep their order. */
#define ranked_for_each(type, item, ranking)                                              \
	for (autofree type **item##_all = (ranking); item##_all; free(steal(item##_all))) \
		for (type **item##_at = item##_all, *item; (item = *item##_at); item##_at++)
#define map_for_each_ranked(type, item, map, member) \
	ranked_for_each(type, item, map_ranked(map, type, member))
/* The same for a map whose values are plain u64 counts. */
#define counts_for_each(count, map) ranked_for_each(u64, count, map_rank(map, 0))

/* In caveats.c: notes on what the trace lacks, other than lost events. */
void emit_caveats(const struct report_run *run);
/* Notes that lock waits count as sleep, if futex calls were not recorded. */
void emit_futex_caveat(const struct report_run *run);

/* Appends the trace's name and the scope's options to a shell command. */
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
