// SPDX-License-Identifier: MIT
/*
 * A filter's bytecode, then its operands' values. What the verifier accepts ends, within its bytes.
 * Covers: core/filter core/glob
 */
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/support/operands.h"

void fuzz(struct cursor input)
{
	struct cursor start = input;
	size_t size = min(input.left, cursor_get(&start, struct wisp_filter).size);
	autofree struct wisp_filter *filter = take_bytes(&input, size);

	if (wisp_filter_valid(filter, size))
		run_filter(filter, input);
}
