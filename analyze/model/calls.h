/* SPDX-License-Identifier: MIT */
/*
 * Tracks each thread's call stack from function entry and return events: Python's, PHP's, those of
 * instrumented C, uprobes, kprobes, or a pair that the user names. A return also ends any deeper
 * calls, which longjmp or an exception has skipped. A return without an entry is ignored.
 *
 * A hole may hide any return, so a thread's calls end at its last entry or return before a hole.
 */
#ifndef WISP_ANALYZE_MODEL_CALLS_H
#define WISP_ANALYZE_MODEL_CALLS_H

#include "analyze/model/analysis.h"

#define NATIVE_ENTRIES "function:entry lttng_ust_cyg_profile*:func_entry"
#define NOT_FUNCTIONS "!python:function__* !php:function__* !function:* !lttng_ust_cyg_profile*"
#define CALL_DEPTH_MAX (1 << 22) /* deeper calls count as their caller */

struct traced_function {
	const char *name;
	const char *file; /* NULL if unknown */
	u64 line;	  /* where it starts; 0 if unknown */
	bool is_script;
};

struct call {
	const struct traced_function *function;
	u64 begin;
	u64 in_callees; /* time in callees that have returned, within the span */
	u32 *depth;	/* how many calls of this function its thread is in */
	bool outermost; /* it is the outermost of those calls */
	bool resumed;	/* a generator was resumed */
	bool overdue;	/* the remainder of a call that seemed skipped, but did return */
	bool cut_short; /* it was ended at a hole */
	bool by_uretprobe;
	const struct traced_function
		*script; /* this or the nearest calling script function; or NULL */
	void *note;	 /* for the listener's use */
};

struct call_stack {
	struct thread *thread;
	u64 latest; /* the time of the latest entry or return */
	u64 broken; /* the time of the last one before a hole */
	u64 too_deep;
	u64 uretprobes; /* calls whose returns the kernel is waiting for */
	size_t indexed; /* how many of the outermost calls `open_names` counts */
	VECTOR(struct call) calls;
};

struct call_tracker {
	/* Either may be NULL. When they are called, @call is on top of @stack. */
	void (*on_entry)(void *state, const struct call_stack *stack, struct call *call);
	void (*on_return)(void *state, const struct call_stack *stack, struct call *call, u64 time);
	void *state;

	struct analysis *analysis;
	struct hole_index *holes;
	struct map stacks;
	struct map functions;
	struct map depths;
	struct map open_names; /* how many calls of each name a thread is in */
	struct map skipped;    /* for a custom pair: each name's latest skipped call */
	struct map yields;     /* Python functions, by the lines at which they yielded */
	bool is_custom_pair;
};

void calls_listen(struct call_tracker *calls, struct analysis *analysis);
/* Tracks a custom pair instead. @name_field holds the function's name, or is NULL. */
void calls_listen_to_pair(struct call_tracker *calls, struct analysis *analysis, const char *entry,
			  const char *leave, const char *name_field);

/* Ends all calls of the event's thread. It can be used as a handler. */
void calls_unwind(void *calls, const struct hit *hit);

/* NULL if the thread has made no call. */
const struct call_stack *calls_of(struct call_tracker *calls, const struct thread *thread);

/* Call before concluding. Ends the calls that a hole or a thread's exit has cut short. */
void calls_catch_up(struct call_tracker *calls);

#endif
