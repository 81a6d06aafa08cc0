// SPDX-License-Identifier: MIT
#include "common/base/error.h"
#include "common/base/suggest.h"
#include "common/base/text.h"
#include "common/model/perf_counter.h"
#include "common/tracefs/event.h"
#include "core/context.h"

void kernel_event_free(struct kernel_event *event)
{
	free(event->name);
	free(event->fields.items);
	free(event->more_numbers.items);
	*event = (struct kernel_event){};
}

struct kernel_field *kernel_field_add(kernel_fields *fields, const char *name,
				      enum kernel_shape shape, u32 size)
{
	struct kernel_field *field = vector_add(fields);

	snprintf(field->name, sizeof(field->name), "%s", name);
	field->shape = shape;
	field->size = size;
	return field;
}

struct wisp_step *kernel_step_add(struct kernel_field *field, enum wisp_step_kind kind, u32 from,
				  u32 size)
{
	struct wisp_step *step = &field->steps[field->step_count++];

	*step = (struct wisp_step){ .kind = kind, .from = from, .size = size, .mask = ~0ULL };
	return step;
}

struct kernel_field *kernel_integer_add(kernel_fields *fields, const char *name, u32 from, u32 size,
					bool is_signed)
{
	struct kernel_field *field = kernel_field_add(fields, name, KERNEL_INTEGER, size);

	field->is_signed = is_signed;
	kernel_step_add(field, WISP_STEP_MOVE, from, size);
	return field;
}

const struct kernel_field *kernel_field_find(const kernel_fields *fields, const char *name)
{
	vector_for_each(field, fields)
		if (string_is(field->name, name))
			return field;
	return NULL;
}

char *kernel_field_type(const struct kernel_field *field)
{
	char letter = field->hex ? 'x' : field->is_signed ? 's' : 'u';

	switch (field->shape) {
	case KERNEL_INTEGER:
		return string_printf("%c%u", letter, 8 * field->size);
	case KERNEL_ARRAY:
		return string_printf("%c%u[%u]", letter, 8 * field->size, field->count);
	case KERNEL_SEQUENCE:
		return string_printf("%c%u[]", letter, 8 * field->size);
	case KERNEL_TEXT:
		return string_printf("char[%u]", field->count);
	default:
		return string_copy(field->shape == KERNEL_STRING ? "string" : "string[]");
	}
}

const char *kernel_context_name(size_t nth)
{
	for (u32 number = 0; number < WISP_ALL_CONTEXTS; number++)
		if (wisp_context(number)->sources & WISP_FROM_KERNEL && !nth--)
			return wisp_context(number)->name;
	return NULL;
}

static void add_context(kernel_fields *fields, u32 number)
{
	const struct wisp_context *context = wisp_context(number);
	struct kernel_field *field = kernel_field_add(fields, context->name, KERNEL_INTEGER,
						      wisp_item_size(context->type));

	field->is_signed = context->type.scalar & WISP_SCALAR_SIGNED;
	if (number == WISP_CONTEXT_procname) {
		field->shape = KERNEL_TEXT;
		field->count = WISP_COMM_SIZE;
		kernel_step_add(field, WISP_STEP_PROCNAME, 0, 0);
	} else if (context->type.shape == WISP_SHAPE_SEQUENCE) {
		field->shape = KERNEL_SEQUENCE;
		field->hex = true;
		kernel_step_add(field, WISP_STEP_STACK, number == WISP_CONTEXT_callstack_user, 0);
	} else {
		kernel_step_add(field, WISP_STEP_FACT, context->fact, field->size);
	}
}

static int add_counter(kernel_fields *fields, const char *name)
{
	int number = perf_counter_find(string_after(name, PERF_CPU_PREFIX));

	if (number >= 0)
		kernel_step_add(kernel_field_add(fields, name, KERNEL_INTEGER, sizeof(u64)),
				WISP_STEP_FACT, WISP_FACT_COUNTER + number, sizeof(u64));
	return min(number, 0);
}

int kernel_context_add(kernel_fields *fields, const char *name)
{
	int number = wisp_context_lookup(name, WISP_FROM_KERNEL);
	struct suggestion suggestion = { .typed = name };

	if (string_after(name, PERF_CPU_PREFIX))
		return add_counter(fields, name);
	if (number >= 0) {
		add_context(fields, number);
		return 0;
	}
	for (number = 0; number < WISP_ALL_CONTEXTS; number++)
		if (wisp_context(number)->sources & WISP_FROM_KERNEL)
			suggest(&suggestion, wisp_context(number)->name);
	return fail(
		-ENOENT,
		"'%s' is not a context of kernel events%s; 'wisp add-context -k --list' shows them",
		name, suggestion.hint);
}
