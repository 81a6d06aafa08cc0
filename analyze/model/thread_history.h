/* SPDX-License-Identifier: MIT */
/*
 * Each thread's recent history: its time in each state, and its longer waits and system calls. The
 * latency report explains its worst cases with it. The analysis's pool owns the contents.
 */
#ifndef WISP_ANALYZE_MODEL_THREAD_HISTORY_H
#define WISP_ANALYZE_MODEL_THREAD_HISTORY_H

#include "analyze/model/blocking.h"

#define EPISODES_SHOWN 3

/* A period off the CPU, or a system call that never left the CPU. */
struct episode {
	u64 begin;
	u64 end; /* 0 in an unused one */
	enum thread_state state;
	struct wait_site site;
	const char *waker;
};

struct thread_history {
	struct analysis *analysis;
	struct map logs; /* by thread */
	struct map stacks;
};

void thread_history_listen(struct thread_history *history, struct analysis *analysis);

/* Stores the thread's total time in each state up to @hit in @times. It ignores the span. */
void thread_history_states(struct thread_history *history, struct thread *thread,
			   const struct hit *hit, u64 *times);

/* Stores the EPISODES_SHOWN longest episodes, clipped to the time from @begin to @end. */
void thread_history_longest(struct thread_history *history, struct thread *thread, u64 begin,
			    u64 end, struct episode *longest);

/* Writes them as a list for a table's cell. */
void episodes_write(struct analysis *analysis, const struct episode *episodes, struct text *out);

#endif
