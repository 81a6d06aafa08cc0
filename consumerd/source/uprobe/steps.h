/* SPDX-License-Identifier: MIT */
/*
 * Compiles a probe's operands to fetch steps (core/fetch.h), for bpf/uprobe.bpf.c. Most steps can
 * add a constant to the value for free. So a function here may leave one unadded and return it, and
 * the caller gives it to the next step as its `add`.
 */
#ifndef WISP_CONSUMERD_SOURCE_UPROBE_STEPS_H
#define WISP_CONSUMERD_SOURCE_UPROBE_STEPS_H

#include "common/base/memory.h"
#include "core/fetch.h"
#include "core/registers.h"

typedef VECTOR(struct wisp_step) uprobe_steps;

/* The result is valid until the next step is added. */
struct wisp_step *steps_add(uprobe_steps *steps, enum wisp_step_kind kind, u16 size, s64 add);

/* These set the program's `value` and its `length`. The second overwrites `value` too. */
s64 steps_load(uprobe_steps *steps, const struct operand *operand);
void steps_load_length(uprobe_steps *steps, const struct operand *operand);

/* Ends a field that is the low @size bytes of `value` + @add. */
void steps_add_number(uprobe_steps *steps, u16 size, s64 add);

#endif
