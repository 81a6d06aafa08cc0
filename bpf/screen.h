/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * A screen decides the usual filters without the filter machine, whose calls cost BPF more than
 * recording the event would. It is a few tests of words in the raw record. Each says which test is
 * next, or gives the verdict. The daemon derives it from the filter.
 */
#ifndef WISP_BPF_SCREEN_H
#define WISP_BPF_SCREEN_H

#include "core/fetch.h"

#define SCREEN_TESTS_MAX 16
#define SCREEN_DEPTH_MAX 8 /* tests for one hit */

/* What follows a test: the number of another, or one of these. */
enum screen_verdict {
	SCREEN_REFUSES = SCREEN_TESTS_MAX,
	SCREEN_PASSES,
	SCREEN_UNDECIDED,
};

/* It holds if the word at `from`, masked, lies from `low` to `low + span`, modulo `width + 1`. */
struct screen_test {
	u16 from;
	u8 next[2]; /* if it fails, and if it holds */
	u32 unused;
	u64 mask, width, low, span;
};

/* @raw has twice WISP_RAW_MAX bytes. @next is the first test. */
static __always_inline u32 screen_run(const struct screen_test *tests, u32 next, const u8 *raw)
{
	for (u32 depth = 0; depth < SCREEN_DEPTH_MAX && next < SCREEN_TESTS_MAX; depth++) {
		const struct screen_test *test = &tests[next];
		u64 word = *(const u64 *)(raw + test->from % (2 * WISP_RAW_MAX));

		next = (((word & test->mask) - test->low) & test->width) <= test->span ?
			       test->next[1] :
			       test->next[0];
	}
	return next < SCREEN_TESTS_MAX ? SCREEN_UNDECIDED : next;
}

#endif
