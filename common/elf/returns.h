/* SPDX-License-Identifier: MIT */
/*
 * Finds the breakpoints of a uretprobe. They are on the instructions by which a function leaves,
 * so that each call's end is seen once and its return address is never changed.
 *
 * A function that ends in a tail call returns through its callee's instructions, which serve other
 * callers too. So a breakpoint on the jump leaves a token: an entry in a BPF map, whose key has the
 * stack pointer. The callee's breakpoints count a hit only if they find that token. An exception or
 * a longjmp can leave a stale token behind; the callee's entry drops any that no jump has just
 * left. If other functions jump into the probed one's middle, its own returns need a token too,
 * which a breakpoint at its entry leaves.
 *
 * A jump whose target is not known, as through a pointer or the PLT, is itself taken as the end.
 */
#ifndef WISP_COMMON_ELF_RETURNS_H
#define WISP_COMMON_ELF_RETURNS_H

#include "common/elf/bounds.h"
#include "core/breakpoint.h"

struct return_point {
	u64 address;
	struct breakpoint_action action;
	/* Of the calls that end at one instruction, the innermost has the lowest. From 1 up. */
	u32 rank;
};

typedef VECTOR(struct return_point) return_list;

/* Finds all of them, or fails. @points starts empty. */
int returns_find(struct bounds *bounds, u64 function, bool is_go, return_list *points);

/*
 * A loop may start at a function's first instruction, where a probe would take each iteration for a
 * call. This gives the jumps back to it, which leave a token for a BREAKPOINT_LOOP_ENTRY; usually
 * none.
 */
void returns_find_loops(struct bounds *bounds, u64 function, bool is_go, return_list *points);

#endif
