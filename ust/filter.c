// SPDX-License-Identifier: MIT
#include "ust/filter.h"

#include "ust/thread.h"

struct source {
	const struct binding *binding;
	const u8 *arguments;
};

struct gate filter_gate(const struct wisp_filter *filter, const struct step *operands)
{
	const struct wisp_instruction *load = filter->instructions, *test = load + 1;
	u32 count = filter->instruction_count;
	const struct step *field;
	struct gate gate = {};

	if (count < 2 || load->opcode != WISP_OP_LOAD || load->slot ||
	    test->opcode < WISP_OP_EQUAL || !test->immediate || test->slot)
		return gate;
	if (count > 2 && (test[1].opcode != WISP_OP_AND_THEN || test[1].argument != count))
		return gate;
	field = &operands[load->argument];
	if (field->shape != WISP_SHAPE_SCALAR || field->scalar & WISP_SCALAR_FLOAT)
		return gate;
	gate = (struct gate){ test->constant, field->offset, field->scalar };
	for (u32 order = WISP_BELOW; order <= WISP_ABOVE; order *= 2)
		if (!wisp_order_satisfies(order, test->opcode))
			gate.rejected |= order;
	return gate;
}

static __always_inline enum wisp_kind load_scalar(u64 word, u16 scalar, struct wisp_value *value)
{
	float single;

	value->integer = filter_widen(word, scalar);
	if (likely(!(scalar & WISP_SCALAR_FLOAT)))
		return wisp_integer_kind(value->integer, scalar & WISP_SCALAR_SIGNED);
	if (!(scalar & sizeof(u64))) {
		memcpy(&single, &value->integer, sizeof(single));
		value->real = single;
	}
	return WISP_KIND_REAL;
}

static __noinline enum wisp_kind load_other(const struct source *source, u32 number,
					    struct wisp_value *value)
{
	const struct step *step = &source->binding->operands[number];
	u32 index = wisp_filter_operand(arena_at(source->binding->filter), number)->index;
	u32 size = step->scalar & WISP_SCALAR_SIZE;
	u64 count = step->count, word = 0;
	const u8 *items;

	if (step->shape == SHAPE_CONTEXT) {
		items = (const u8 *)&thread.contexts + step->offset;
		if (!(step->scalar & WISP_SCALAR_TEXT))
			return load_scalar(argument_word(items), step->scalar, value);
	} else {
		items = (const u8 *)(uintptr_t)argument_word(source->arguments + step->offset);
	}
	if (step->shape == WISP_SHAPE_SEQUENCE)
		count = argument_word(source->arguments + step->offset + sizeof(u64));
	if (step->shape == WISP_SHAPE_STRING) {
		items = items ?: (const u8 *)WISP_NULL_MARK;
		count = index == WISP_NO_INDEX ? UINT32_MAX : 0;
	}
	if (index == WISP_NO_INDEX) {
		value->text = (const char *)items;
		value->limit = items ? min(count, UINT32_MAX) : 0;
		return step->scalar & WISP_SCALAR_TEXT ? WISP_KIND_TEXT : WISP_KIND_NONE;
	}
	if (!items || index >= count)
		return WISP_KIND_NONE;
	memcpy(&word, items + (u64)index * size, size);
	return load_scalar(word, step->scalar, value);
}

static __always_inline enum wisp_kind load(const void *opaque, u32 number, struct wisp_value *value)
{
	const struct source *source = opaque;
	const struct step *step = &source->binding->operands[number];

	if (unlikely(step->shape != WISP_SHAPE_SCALAR))
		return load_other(source, number, value);
	return load_scalar(filter_load_word(source->arguments + step->offset, step->scalar),
			   step->scalar, value);
}

bool filter_passes(const struct binding *binding, const u8 *arguments, u32 generation,
		   const void *caller)
{
	struct source source = { binding, arguments };

	if (binding->contexts)
		thread_update(binding->contexts, generation, caller);
	return wisp_filter_run(arena_at(binding->filter), load, &source);
}
