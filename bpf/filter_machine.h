/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The state of bpf/filter.h. It is in a map, where the verifier follows none of its values. */
#ifndef WISP_BPF_FILTER_MACHINE_H
#define WISP_BPF_FILTER_MACHINE_H

#include "core/filter_value.h"

enum filter_verdict {
	FILTER_REFUSES,
	FILTER_PASSES,
	FILTER_UNDECIDED, /* it needs what BPF lacks, such as floating point */
};

/* A text's `integer` is an offset in the host's scratch space or, with this bit, in its code. */
#define FILTER_IN_CODE (1ULL << 32)

struct filter_machine {
	u64 filter; /* its offset in the host's code */
	u64 next;   /* the number of an instruction */
	u64 verdict;
	struct wisp_value values[WISP_FILTER_REGISTERS + 1];
	u8 kinds[WISP_FILTER_REGISTERS + 8];

	/* A search of a set, or a comparison of two texts. */
	struct wisp_value left, right;
	u64 at, pattern_at, after_star, star_took;
	u64 result;
};

#endif
