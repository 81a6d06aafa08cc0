/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * What to do when a thread hits a breakpoint. Most just record an event. A uretprobe is several
 * breakpoints, some on jumps, that follow a call through its tail calls; common/elf/returns.h
 * explains how, and works these actions out. bpf/uprobe.bpf.c carries them out.
 */
#ifndef WISP_CORE_BREAKPOINT_H
#define WISP_CORE_BREAKPOINT_H

#include "core/registers.h"

#define FUNCTION_PARTS_MAX 4

enum test_kind {
	TEST_ALWAYS,
	TEST_FLAGS,   /* `mask` has a bit for each FLAGS_INDEX() at which it jumps */
	TEST_ZERO,    /* value & mask is zero */
	TEST_NONZERO, /* value & mask is not */
	TEST_OUTSIDE, /* the value is the jump's target, and is in none of the parts */
};

/* Whether the jump at a breakpoint is about to leave its function. */
struct jump_test {
	struct operand value;
	u64 mask;
	struct {
		s64 start; /* relative to the jump */
		u64 size;
	} parts[FUNCTION_PARTS_MAX];
	u8 kind;
};

enum breakpoint_kind {
	BREAKPOINT_RECORD,     /* an event: any probe's, or a return */
	BREAKPOINT_LOOP_ENTRY, /* an event, unless a loop has jumped back here and left a token */
	BREAKPOINT_TAIL_CALL,  /* an event without a result: the call jumps to unknown code */
	BREAKPOINT_ENTER,      /* the call goes on at another function's entry: leave a token */
	BREAKPOINT_JOIN,       /* the same, in that function's middle */
	BREAKPOINT_COME_BACK,  /* the call goes on in the probed function: drop its token */
	BREAKPOINT_NOTHING,
};

/* Zeroed is a plain probe. */
struct breakpoint_action {
	struct jump_test test; /* nothing is done unless it holds */
	u8 kind;
	bool needs_token; /* the code serves other callers too, whose hits must be ignored */
	bool at_entry;	  /* it is at a callee's entry, where stale tokens are dropped */
};

#endif
