/* SPDX-License-Identifier: MIT */
/* What it means that a thread passes a breakpoint; see returns.h. The BPF program reads this too.
 */
#ifndef WISP_CORE_PASSAGE_H
#define WISP_CORE_PASSAGE_H

#include "core/registers.h"

#define FUNCTION_PARTS_MAX 4

enum test_kind {
	TEST_ALWAYS,
	TEST_FLAGS, /* `mask` has a bit for each FLAGS_INDEX() at which it jumps */
	TEST_ZERO,  /* of value & mask, like the next */
	TEST_NONZERO,
	TEST_OUTSIDE, /* the value, a target, is in none of the parts */
};

/* Whether the jump at a breakpoint is about to leave its function. */
struct jump_test {
	struct operand value;
	unsigned long long mask;
	struct {
		long long start; /* from the jump */
		unsigned long long size;
	} parts[FUNCTION_PARTS_MAX];
	unsigned char kind;
};

enum passage_kind {
	PASSAGE_HIT,	    /* an event: any probe's, or a return */
	PASSAGE_FIRST_TURN, /* an event, unless a loop has jumped back here and left a token */
	PASSAGE_TAIL_CALL,  /* an event without a result: the call ends in a jump to the unknown */
	PASSAGE_ENTER,	    /* the call goes on at another function's entry */
	PASSAGE_JOIN,	    /* or in its middle */
	PASSAGE_COME_BACK,  /* it goes on in the probed function itself */
	PASSAGE_NOTHING,
};

/* Zeroed is a plain probe. */
struct passage {
	struct jump_test test;
	unsigned char kind;
	_Bool needs_token;
	_Bool at_entry; /* of a callee */
};

#endif
