/* SPDX-License-Identifier: MIT */
/*
 * One pass over a trace that any number of listeners share. A listener names events and fields;
 * they are looked up once for each class. The model (threads.c, schedule.c) hears every event
 * first, so listeners see who ran it and what that thread was doing.
 */
#ifndef WISP_ANALYZE_MODEL_ANALYSIS_H
#define WISP_ANALYZE_MODEL_ANALYSIS_H

#include "analyze/model/thread.h"
#include "analyze/trace/filter.h"

#define HANDLER_FIELDS_MAX 12

/* An event, as a handler gets it. */
struct hit {
	struct analysis *analysis;
	const struct event *event;
	u64 time;
	struct thread *thread;		   /* never NULL; its tid is NO_ID if unknown */
	const struct field *const *fields; /* in the handler's order; NULL where one is missing */
	void **memo;			   /* the handler's own, for this class */
	bool wanted;			   /* it is in the scope */
};

struct handler {
	const char *events; /* for names_match() */
	void (*take)(void *state, const struct hit *hit);
	const char *fields[HANDLER_FIELDS_MAX]; /* "a|b" is the first that exists */
	bool always;				/* also outside the scope: it keeps books */
};

/* Which events and intervals listeners get. The model always gets all. */
struct scope {
	u64 begin;
	u64 end;	   /* 0 for none */
	u32 pid;	   /* 0 for all */
	bool hides_tracer; /* wisp's own threads are left out */
	struct event_filter *filter;
};

struct listener {
	const struct handler *handler;
	void (*on_interval)(void *state, const struct interval *interval);
	void *state;
	bool of_all_threads; /* it gets the intervals of those outside the scope too */
};

struct analysis {
	struct trace *trace;
	struct scope scope;
	u64 first_time; /* of the events in the scope's span so far */
	u64 last_time;
	u64 origin; /* the time of the trace's first event, and of the latest */
	u64 now;
	struct map names; /* interned text */
	struct threads threads;
	struct stacks *stacks;

	VECTOR(struct listener) listeners;
	VECTOR(struct listener) interval_listeners;
	VECTOR(struct route *) routes; /* by class */
	VECTOR(void *) owned;
};

struct analysis *analysis_new(struct trace *trace, const struct scope *scope);
void analysis_free(struct analysis **analysis);
#define autoanalysis __attribute__((cleanup(analysis_free)))

/* Before the first event. @handlers ends with an empty one, and must outlive the analysis. */
void analysis_listen(struct analysis *analysis, const struct handler *handlers, void *state);
void analysis_listen_to_intervals(struct analysis *analysis,
				  void (*take)(void *, const struct interval *), void *state);
void analysis_listen_to_all_threads(struct analysis *analysis,
				    void (*take)(void *, const struct interval *), void *state);

/* Hands out all the events that the trace has ready. */
void analysis_run(struct analysis *analysis);

/* Zeroed memory, and text, that last as long as the analysis. */
void *analysis_alloc(struct analysis *analysis, size_t size);
const char *analysis_name(struct analysis *analysis, struct span text);

static inline bool scope_has_thread(const struct scope *scope, const struct thread *thread)
{
	if (scope->hides_tracer && !strncmp(thread->name, "wisp", strlen("wisp")))
		return false;
	return !scope->pid || (u32)thread_process(thread) == scope->pid;
}

static inline bool scope_has(const struct scope *scope, const struct thread *thread, u64 time)
{
	return time >= scope->begin && time <= scope->end && scope_has_thread(scope, thread);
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
