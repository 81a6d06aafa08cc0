/* SPDX-License-Identifier: MIT */
/*
 * The functions that each thread is inside, from entry and return events: Python's, PHP's,
 * instrumented C's, uprobes, kprobes, or a pair that the user names. A return also ends the calls
 * above its own, which longjmp or an exception has left; one without an entry is ignored.
 *
 * A hole may hide any return, so a thread's calls end at its last entry or return before one.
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
	u64 in_callees; /* that have returned, within the scope's span */
	u32 *depth;	/* how often its thread is inside this function */
	bool outermost; /* of those */
	bool resumed;	/* a generator goes on */
	bool overdue;	/* it was taken for skipped; this is the rest of it, up to its own return */
	bool cut_short; /* at a hole */
	bool by_uretprobe;
	const struct traced_function
		*script; /* the innermost of a script, here or below; or NULL */
	void *note;	 /* the listener's */
};

struct call_stack {
	struct thread *thread;
	u64 latest; /* entry or return */
	u64 broken; /* the last of those before a hole */
	u64 too_deep;
	u64 uretprobes; /* calls whose returns the kernel is waiting for */
	size_t indexed; /* calls, from the outermost, that `open_names` counts */
	VECTOR(struct call) calls;
};

struct call_tracker {
	/* Either may be NULL. Both see the call on top of its stack. */
	void (*on_entry)(void *state, const struct call_stack *stack, struct call *call);
	void (*on_return)(void *state, const struct call_stack *stack, struct call *call, u64 time);
	void *state;

	struct analysis *analysis;
	struct hole_index *holes;
	struct map stacks;
	struct map functions;
	struct map depths;
	struct map open_names; /* how many calls of each name a thread is in */
	struct map skipped;    /* of a pair's: when each name's last was taken for skipped */
	struct map yields;     /* the lines where Python functions have left off */
	bool is_custom_pair;
};

void calls_listen(struct call_tracker *calls, struct analysis *analysis);
/* Instead: @name_field tells the functions apart, or is NULL if there is only one. */
void calls_listen_to_pair(struct call_tracker *calls, struct analysis *analysis, const char *entry,
			  const char *leave, const char *name_field);

/* Ends all the calls of the thread. It can be a handler. */
void calls_unwind(void *calls, const struct hit *hit);

/* NULL if the thread has made no call. */
const struct call_stack *calls_of(struct call_tracker *calls, const struct thread *thread);

/* Before an answer: ends the calls that a hole, or the end of their thread, has cut short. */
void calls_catch_up(struct call_tracker *calls);

#endif
