// SPDX-License-Identifier: MIT
/*
 * A filter, then its operands' values. The verifier accepts what the compiler makes, and the
 * verdict is the same inside brackets, behind a tracker and among further jumps.
 * Covers: common/filter/ core/filter core/glob
 */
#include "common/filter/compile.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/support/operands.h"

static void require_verdict(bool verdict, const char *form, const char *expression,
			    struct cursor values)
{
	autofree char *longer = string_printf(form, expression);
	autofree struct wisp_filter *filter = NULL;

	if (refused(filter_compile(longer, NULL, 0, &filter)))
		require(strstr(failure(), "limit"));
	else
		require(run_filter(filter, values) == verdict);
}

void fuzz(struct cursor input)
{
	autofree char *expression = take_string(&input);
	autofree struct wisp_filter *filter = NULL, *tracked = NULL;
	struct filter_set set = { "vpid", { (s64[]){ 7, 0, -1 }, 3 } };
	bool verdict;

	if (refused(filter_compile(expression, NULL, 0, &filter)))
		return;
	verdict = run_filter(filter, input);
	require_verdict(verdict, "!!(%s)", expression, input);
	require_verdict(verdict, "0 || 1 && (%s) && 1 || 0", expression, input);
	if (!refused(filter_compile(expression, &set, 1, &tracked)))
		require(run_filter(tracked, input) <= verdict);
}
