/* SPDX-License-Identifier: MIT */
/*
 * One pass over a trace, shared by any number of listeners. A listener registers handlers for
 * events, and names the fields that it needs; those are looked up once per event class. The model
 * (thread.h, schedule.h) handles each event first, so a listener sees the event's thread and its
 * state. The analysis borrows the trace, and its pool owns everything else.
 *
 * The span is the time from --begin to --end. Listeners pair events over the whole trace, and then
 * count the part of the result that is inside the span. So the totals of adjacent spans add up.
 */
#ifndef WISP_ANALYZE_MODEL_ANALYSIS_H
#define WISP_ANALYZE_MODEL_ANALYSIS_H

#include "analyze/model/cgroups.h"
#include "analyze/model/schedule.h"
#include "analyze/model/hole_index.h"
#include "common/base/text.h"
#include "reader/filter.h"

#define HANDLER_FIELDS_MAX 12

/* One occurrence of an event, with its thread, as passed to a handler. */
struct hit {
	struct analysis *analysis;
	struct pool *pool; /* the analysis's */
	const struct event *event;
	u64 time;
	struct host *host;
	struct thread *thread;		   /* never NULL; its tid is NO_ID if unknown */
	const struct field *const *fields; /* in the handler's order; NULL where one is missing */
	void **class_data; /* a cache for this handler and event class; NULL at first */
	bool selected;	   /* it matches the scope's process and filter */
	bool in_scope;	   /* it is selected, and inside the span */
};

struct handler {
	const char *events; /* for names_match() */
	void (*callback)(void *state, const struct hit *hit);
	const char *fields[HANDLER_FIELDS_MAX]; /* "a|b" is the first that exists */
	bool always;				/* also called for events outside the scope */
};

/* Rows of a table of handlers. The arguments after @take name the fields. */
/* clang-format off */
#define HANDLE_ALL(events, callback, ...) { events, callback, { __VA_ARGS__ }, true }
#define HANDLE_IN_SCOPE(events, callback, ...) { events, callback, { __VA_ARGS__ }, false }
/* clang-format on */
#define HANDLERS(...) ((const struct handler[]){ __VA_ARGS__, {} })

/* Which events and intervals the user asked about. The model always gets all of them. */
struct scope {
	u64 begin;
	u64 end;	   /* 0 for none */
	u32 pid;	   /* 0 for all */
	bool hides_tracer; /* wisp's own threads are left out */
	bool is_counted;   /* the events were counted at the source, for this report */
	struct event_filter *filter;
	const char *expression; /* the filter as the user typed it; or NULL */
};

struct interval_listener {
	void (*on_interval)(void *state, const struct interval *interval);
	void *state;
	bool always; /* it gets the intervals outside the scope too */
};

struct analysis {
	struct trace *trace;
	struct scope scope;
	u64 origin; /* the time of the trace's first event */
	u64 now;
	struct text scratch; /* for making text that is then interned */
	struct map names;    /* interned text */
	VECTOR(struct host *) hosts;
	struct threads threads;
	struct cgroups cgroups;
	struct schedule schedule;
	struct hole_queue hole_queue;
	struct symbol_table *symbols;
	struct stack_table *stacks;
	struct pool pool; /* owns the state of the model and of all listeners */

	VECTOR(struct listener) listeners;
	VECTOR(struct interval_listener) interval_listeners;
	VECTOR(struct class_handlers *) by_class; /* by class */
	size_t schemas_seen;
	size_t classes_seen;
};

struct analysis *analysis_new(struct trace *trace, const struct scope *scope);
void analysis_free(struct analysis **analysis);
#define autoanalysis __attribute__((cleanup(analysis_free)))

/* Call these before the first event. The handlers are copied; their strings are borrowed. */
void analysis_add_handlers(struct analysis *analysis, const struct handler *handlers, void *state);
#define analysis_listen(analysis, state, ...) \
	analysis_add_handlers(analysis, HANDLERS(__VA_ARGS__), state)
void analysis_listen_to_intervals(struct analysis *analysis, struct interval_listener listener);

/* Reads all events that the trace has ready, and calls their handlers. */
void analysis_run(struct analysis *analysis);
/* Call before concluding. Passes pending holes and unfinished intervals to the listeners. */
void analysis_catch_up(struct analysis *analysis);

/* The part of the span that the trace has reached so far. */
static inline u64 analysis_begin(const struct analysis *analysis)
{
	return max(analysis->origin, analysis->scope.begin);
}

static inline u64 analysis_end(const struct analysis *analysis)
{
	return max(min(analysis->now, analysis->scope.end), analysis_begin(analysis));
}

static inline bool analysis_meets(const struct analysis *analysis, const struct period *period)
{
	return period->begin < analysis_end(analysis) && period->end > analysis_begin(analysis);
}

/* Interned strings: they last as long as the analysis, and equal ones are one pointer. */
const char *analysis_name(struct analysis *analysis, struct span text);
__printf(2, 3) const char *analysis_printf(struct analysis *analysis, const char *format, ...);

static inline bool scope_has_thread(const struct scope *scope, const struct thread *thread)
{
	if (scope->hides_tracer && thread->process->is_tracer)
		return false;
	if (!scope->pid || thread->process->pid == scope->pid)
		return true;
	/* If wisp ran in a container, --pid is an id of that container. */
	return thread->host->daemon_namespace &&
	       thread->process->leader->namespace == thread->host->daemon_namespace &&
	       thread->process->leader->inner_tid == scope->pid;
}

static inline bool span_has(const struct scope *scope, u64 time)
{
	return time >= scope->begin && time <= scope->end;
}

/* Whether the time from @from to @to overlaps the span, or ends inside it. */
static inline bool span_meets(const struct scope *scope, u64 from, u64 to)
{
	return span_has(scope, to) || (to > scope->end && from < scope->end);
}

static inline bool scope_has(const struct scope *scope, const struct thread *thread, u64 time)
{
	return span_has(scope, time) && scope_has_thread(scope, thread);
}

/* Whether `in_call` is reliable: no hole can hide an entry or exit of the thread's since then. */
static inline bool thread_call_is_known(const struct analysis *analysis,
					const struct thread *thread)
{
	return no_hole_for_thread(analysis->threads.calls, thread, thread->call_checked);
}

static inline u64 hit_integer(const struct hit *hit, int field)
{
	return event_integer(hit->event, hit->fields[field]);
}

static inline struct span hit_text(const struct hit *hit, int field)
{
	return event_text(hit->event, hit->fields[field]);
}

static inline const char *hit_name(const struct hit *hit, int field)
{
	return analysis_name(hit->analysis, hit_text(hit, field));
}

/* A field of any type as interned text, as value_write_bare() writes it; "" if it is missing. */
const char *hit_value_name(const struct hit *hit, int field);

/* The event's name after @prefix, interned: "openat" for the prefix "_entry_". */
const char *hit_short_name(const struct hit *hit, const char *prefix);

/* Never negative, although damage can make time run backwards. */
static inline u64 elapsed(u64 from, u64 to)
{
	return to > from ? to - from : 0;
}

/* The part of that time which is inside the scope's span. */
static inline u64 elapsed_in(const struct scope *scope, u64 from, u64 to)
{
	return elapsed(max(from, scope->begin), min(to, scope->end));
}

#endif
