/* SPDX-License-Identifier: MIT */
/*
 * Call stacks, each kept once, and the names of addresses. A program's addresses are named when
 * they are met, by the mappings of that moment. The kernel's are named last, since its symbols
 * come at the end of a trace.
 */
#ifndef WISP_ANALYZE_MODEL_STACK_H
#define WISP_ANALYZE_MODEL_STACK_H

#include "analyze/model/symbols.h"
#include "analyze/stats/flame.h"

#define STACK_DEPTH_MAX 1024 /* of each half */

struct stack;

struct stack_table *stacks_new(struct analysis *analysis);

/* NULL if the event has none. Stacks of the same functions give the same pointer. */
const struct stack *stack_of(struct analysis *analysis, const struct event *event,
			     const struct thread *thread);

/* One of a single frame. */
const struct stack *stack_of_caller(struct analysis *analysis, const struct thread *thread,
				    u64 return_address);
/* Whether that frame has more than an address for a name. */
bool stack_is_named(const struct stack *stack);

/* Adds its frames, outermost first, without the tracer's own. @stack may be NULL. */
void stack_frames(struct analysis *analysis, const struct stack *stack, struct frames *frames);

/* As a list for a table's cell, innermost first. */
void stack_write(struct analysis *analysis, const struct stack *stack, struct text *out);

#endif
