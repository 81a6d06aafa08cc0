/* SPDX-License-Identifier: MIT */
/* What a thread has been doing lately: its time in each state, and its longer waits and calls. */
#ifndef WISP_ANALYZE_MODEL_THREAD_HISTORY_H
#define WISP_ANALYZE_MODEL_THREAD_HISTORY_H

#include "analyze/model/blocking.h"

#define EPISODES_SHOWN 3

/* A stretch off the CPU, or a system call that never left it. */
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

/* The thread's total time in each state, up to the hit. Neither of these minds the scope's span. */
void thread_history_states(struct thread_history *history, struct thread *thread,
			   const struct hit *hit, u64 *times);

/* Fills in the EPISODES_SHOWN longest, cut to the time from @begin until now. */
void thread_history_longest(struct thread_history *history, struct thread *thread, u64 begin,
			    u64 end, struct episode *longest);

/* As a list for a table's cell. */
void episodes_write(struct analysis *analysis, const struct episode *episodes, struct text *out);

#endif
