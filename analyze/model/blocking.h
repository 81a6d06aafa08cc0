/* SPDX-License-Identifier: MIT */
/* Where a thread blocked: its stack at the context switch, or else its system call. */
#ifndef WISP_ANALYZE_MODEL_BLOCKING_H
#define WISP_ANALYZE_MODEL_BLOCKING_H

#include "analyze/model/stack.h"

/* It has no padding, so it can be a map key. */
struct wait_site {
	const char *thread;
	const struct stack *stack;
	const char *call;
};

/* @stacks is an empty map that lasts as long as the analysis. */
void blocking_listen(struct analysis *analysis, struct map *stacks);

/* For an interval in which the thread was blocked. */
struct wait_site blocking_site(const struct map *stacks, const struct interval *interval);

/* Appends flame graph frames: the thread's name, then the stack or the system call. */
void wait_site_frames(struct analysis *analysis, const struct wait_site *site,
		      struct frames *frames);

#endif
