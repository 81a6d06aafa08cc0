/* SPDX-License-Identifier: MIT */
/*
 * One pass over a trace that any number of listeners share. A listener names events and fields;
 * they are looked up once for each class. The model (thread.h, schedule.h) hears every event
 * first, so listeners see who ran it and what that thread was doing.
 *
 * A span is a window on the whole. Listeners pair events whatever the span, and then ask how much
 * of the result lies in it: time is cut at its edges, and a thing is counted in one span only.
 */
#ifndef WISP_ANALYZE_MODEL_ANALYSIS_H
#define WISP_ANALYZE_MODEL_ANALYSIS_H

#include "analyze/model/schedule.h"
#include "analyze/model/hole_index.h"
#include "common/base/text.h"
#include "reader/filter.h"

#define HANDLER_FIELDS_MAX 12

/* An event, as a handler gets it. */
struct hit {
	struct analysis *analysis;
	struct pool *pool; /* the analysis's */
	const struct event *event;
	u64 time;
	struct host *host;
	struct thread *thread;		   /* never NULL; its tid is NO_ID if unknown */
	const struct field *const *fields; /* in the handler's order; NULL where one is missing */
	void **class_data;		   /* the handler's own, for this class */
	bool selected;			   /* by the scope's process and filter */
	bool in_scope;			   /* and it is in the span too */
};

struct handler {
	const char *events; /* for names_match() */
	void (*callback)(void *state, const struct hit *hit);
	const char *fields[HANDLER_FIELDS_MAX]; /* "a|b" is the first that exists */
	bool always;				/* also outside the scope: it keeps books */
};

/* Rows of a table of handlers. The arguments after @take name the fields. */
/* clang-format off */
#define HANDLE_ALL(events, callback, ...) { events, callback, { __VA_ARGS__ }, true }
#define HANDLE_IN_SCOPE(events, callback, ...) { events, callback, { __VA_ARGS__ }, false }
/* clang-format on */
#define HANDLERS(...) ((const struct handler[]){ __VA_ARGS__, {} })

/* Which events and intervals listeners get. The model always gets all. */
struct scope {
	u64 begin;
	u64 end;	   /* 0 for none */
	u32 pid;	   /* 0 for all */
	bool hides_tracer; /* wisp's own threads are left out */
	struct event_filter *filter;
	const char *expression; /* of that, as it was typed; or NULL */
};

struct interval_listener {
	void (*on_interval)(void *state, const struct interval *interval);
	void *state;
	bool always; /* it gets the intervals outside the scope too */
};

struct analysis {
	struct trace *trace;
	struct scope scope;
	u64 origin; /* the time of the trace's first event, and of the latest */
	u64 now;
	struct text scratch; /* for making text that is then interned */
	struct map names;    /* interned text */
	VECTOR(struct host *) hosts;
	struct threads threads;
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

/* Hands out all the events that the trace has ready. */
void analysis_run(struct analysis *analysis);
/* Before an answer: has listeners hear of all holes, and of what is unfinished. */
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
	/* Where wisp ran in a container, its user knows that container's ids. */
	return thread->host->daemon_namespace &&
	       thread->process->leader->namespace == thread->host->daemon_namespace &&
	       thread->process->leader->inner_tid == scope->pid;
}

static inline bool span_has(const struct scope *scope, u64 time)
{
	return time >= scope->begin && time <= scope->end;
}

/* Whether something was in progress in the span, or ended there. */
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

/* The class's name without the part up to @prefix's end, as in "openat" for "_entry_". */
const char *hit_short_name(const struct hit *hit, const char *prefix);

/* Damage can make time run backwards. */
static inline u64 elapsed(u64 from, u64 to)
{
	return to > from ? to - from : 0;
}

/* How much of that time is in the scope's span. */
static inline u64 elapsed_in(const struct scope *scope, u64 from, u64 to)
{
	return elapsed(max(from, scope->begin), min(to, scope->end));
}

#endif
