// SPDX-License-Identifier: MIT
#include "ust/filter.h"

#include "ust/thread.h"

struct filter_input {
	const struct filter_binding *binding;
	const u8 *arguments;
};

struct filter_precheck filter_make_precheck(const struct wisp_filter *filter,
					    const struct wisp_located_field *operands)
{
	const struct wisp_instruction *load = filter->instructions, *test = load + 1;
	u32 count = filter->instruction_count;
	const struct wisp_located_field *field;
	struct filter_precheck precheck = {};

	if (count < 2 || load->opcode != WISP_OP_LOAD || load->slot ||
	    test->opcode < WISP_OP_EQUAL || !test->immediate || test->slot)
		return precheck;
	if (count > 2 && (test[1].opcode != WISP_OP_AND_THEN || test[1].argument != count))
		return precheck;
	field = &operands[load->argument];
	if (field->type.shape != WISP_SHAPE_SCALAR || field->type.scalar & WISP_SCALAR_FLOAT)
		return precheck;
	precheck = (struct filter_precheck){ test->constant, field->offset, field->type.scalar };
	for (u32 order = WISP_BELOW; order <= WISP_ABOVE; order *= 2)
		if (!wisp_order_satisfies(order, test->opcode))
			precheck.rejected |= order;
	return precheck;
}

static __noinline enum wisp_kind load_other(const struct filter_input *source, u32 number,
					    struct wisp_value *value)
{
	const struct wisp_located_field *field = &source->binding->operands[number];
	u32 index = wisp_filter_operand(arena_at(source->binding->filter), number)->index;
	u64 count = field->type.count;
	const u8 *items;

	if (field->type.shape == SHAPE_CONTEXT) {
		items = (const u8 *)&thread.contexts + field->offset;
		if (!(field->type.scalar & WISP_SCALAR_TEXT))
			return wisp_scalar_value(argument_word(items), field->type.scalar, value);
	} else {
		items = (const u8 *)(uintptr_t)argument_word(source->arguments + field->offset);
	}
	if (field->type.shape == WISP_SHAPE_SEQUENCE)
		count = argument_word(source->arguments + field->offset + sizeof(u64));
	if (field->type.shape == WISP_SHAPE_STRING) {
		items = items ?: (const u8 *)WISP_NULL_MARK;
		count = index == WISP_NO_INDEX ? UINT32_MAX : 0;
	}
	return wisp_items_value(items, items ? count : 0, field->type.scalar, index, value);
}

static __always_inline enum wisp_kind load(const void *opaque, u32 number, struct wisp_value *value)
{
	const struct filter_input *source = opaque;
	const struct wisp_located_field *field = &source->binding->operands[number];

	if (unlikely(field->type.shape != WISP_SHAPE_SCALAR))
		return load_other(source, number, value);
	return wisp_scalar_value(
		filter_load_word(source->arguments + field->offset, field->type.scalar),
		field->type.scalar, value);
}

bool filter_passes(const struct filter_binding *binding, const u8 *arguments, u32 generation,
		   const void *caller)
{
	struct filter_input source = { binding, arguments };

	if (binding->contexts)
		thread_update(binding->contexts, generation, caller);
	return wisp_filter_run(arena_at(binding->filter), load, &source);
}
