/* SPDX-License-Identifier: MIT */
/* Derives a screen (bpf/screen.h) from a filter. */
#ifndef WISP_CONSUMERD_SOURCE_KERNEL_BPF_SCREEN_H
#define WISP_CONSUMERD_SOURCE_KERNEL_BPF_SCREEN_H

#include "bpf/screen.h"
#include "core/filter.h"

/* An operand that is so many bytes of the raw record. With no size, it is out of a screen's reach.
 */
struct screen_operand {
	u32 from;
	u32 size;
	bool is_text;
	bool is_signed;
	s64 add; /* these two are as in WISP_STEP_MOVE */
	u64 mask;
};

struct screen_plan {
	u8 first;
	u8 count;
	bool is_whole; /* it is never undecided */
	struct screen_test tests[SCREEN_TESTS_MAX];
};

void screen_derive(const struct wisp_filter *filter, const struct screen_operand *operands,
		   struct screen_plan *screen);

#endif
