/* SPDX-License-Identifier: MIT */
/*
 * The breakpoints that catch each end of a call once, and leave its return address alone.
 *
 * A function that ends in a tail call returns through another's instructions, which serve other
 * callers too. So the jump leaves a token under the stack pointer's value, and the callee's
 * breakpoints count only where they find one. An exception or a longjmp can strand a token, but the
 * callee's entry then sees one that no jump has just left, and drops it. A function that
 * lends its own instructions to another in this way leaves the token at its entry.
 *
 * A jump whose target is not known, as through a pointer or the PLT, itself ends the call.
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

/* All of them, or it fails. @points starts empty. */
int returns_find(struct bounds *bounds, u64 function, bool is_go, return_list *points);

/*
 * A loop may start at a function's first instruction, where a probe would take each turn for a
 * call. This gives the jumps back to it, which leave a token for a BREAKPOINT_LOOP_ENTRY; usually
 * none.
 */
void returns_find_loops(struct bounds *bounds, u64 function, bool is_go, return_list *points);

#endif
