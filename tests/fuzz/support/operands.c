// SPDX-License-Identifier: MIT
#include "tests/fuzz/support/operands.h"

#include "core/filter_run.h"
#include "tests/fuzz/fuzz.h"

struct operands {
	const struct wisp_filter *filter;
	struct cursor values;
};

/* The last letter of its name says where in the values an operand's kind and value are. */
static enum wisp_kind load(const void *source, u32 number, struct wisp_value *value)
{
	const struct operands *operands = source;
	struct cursor values = operands->values;
	const char *name;
	u8 kind;

	require(number < operands->filter->operand_count);
	name = wisp_operand_at(operands->filter, number).name;
	cursor_take(&values, *name ? (u8)name[strlen(name) - 1] % 4 * (1 + sizeof(s64)) : 0);
	kind = (WISP_KIND_INTEGER + cursor_get(&values, u8)) % WISP_KIND_PATTERN;
	if (kind == WISP_KIND_TEXT)
		*value = (struct wisp_value){ .text = (const char *)values.at,
					      .limit = values.left };
	else
		value->integer = cursor_get(&values, s64);
	return kind;
}

bool run_filter(const struct wisp_filter *filter, struct cursor values)
{
	require(wisp_filter_valid(filter, filter->size));
	return wisp_filter_run(filter, load, &(struct operands){ filter, values });
}
