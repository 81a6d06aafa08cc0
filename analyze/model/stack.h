/* SPDX-License-Identifier: MIT */
/*
 * Interned call stacks, owned by the analysis. User addresses are resolved to names at once, by the
 * mappings at that time. Kernel addresses are resolved when the stack is shown, since kernel
 * symbols come at the end of a trace.
 */
#ifndef WISP_ANALYZE_MODEL_STACK_H
#define WISP_ANALYZE_MODEL_STACK_H

#include "analyze/model/symbols.h"
#include "analyze/stats/flame.h"

#define STACK_DEPTH_MAX 1024 /* of the kernel part, and of the user part */

struct stack;

struct stack_table *stacks_new(struct analysis *analysis);

/* NULL if the event has none. Stacks of the same functions give the same pointer. */
const struct stack *stack_of(struct analysis *analysis, const struct event *event,
			     const struct thread *thread);

/* A stack of one frame, for events that have only a return address. */
const struct stack *stack_of_caller(struct analysis *analysis, const struct thread *thread,
				    u64 return_address);
/* Whether that frame was resolved to more than a hex address. */
bool stack_is_named(const struct stack *stack);

/* Appends the frames, outermost first, without the tracer's own. @stack may be NULL. */
void stack_frames(struct analysis *analysis, const struct stack *stack, struct frames *frames);

/* Writes the frames as a list for a table's cell, innermost first. */
void stack_write(struct analysis *analysis, const struct stack *stack, struct text *out);

#endif
