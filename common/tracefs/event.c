// SPDX-License-Identifier: MIT
#include "common/base/error.h"
#include "common/base/suggest.h"
#include "common/base/text.h"
#include "common/tracefs/event.h"

void kernel_event_free(struct kernel_event *event)
{
	free(event->name);
	free(event->fields.items);
	free(event->more_numbers.items);
	*event = (struct kernel_event){};
}

struct kernel_field *kernel_field_add(kernel_fields *fields, const char *name,
				      struct wisp_type type)
{
	struct kernel_field *field = vector_add(fields);

	snprintf(field->name, sizeof(field->name), "%s", name);
	field->type = type;
	return field;
}

struct wisp_step *kernel_step_add(struct kernel_field *field, enum wisp_step_kind kind, u32 from,
				  u32 size)
{
	struct wisp_step *step = &field->steps[field->step_count++];

	*step = (struct wisp_step){ .kind = kind, .from = from, .size = size, .mask = ~0ULL };
	return step;
}

struct kernel_field *kernel_integer_add(kernel_fields *fields, const char *name, u32 from,
					u16 scalar)
{
	struct kernel_field *field = kernel_field_add(fields, name, WISP_SCALAR_OF(scalar));

	kernel_step_add(field, WISP_STEP_MOVE, from, wisp_item_size(field->type));
	return field;
}

void kernel_fact_add(kernel_fields *fields, const char *name, u32 fact, u16 scalar)
{
	struct kernel_field *field = kernel_field_add(fields, name, WISP_SCALAR_OF(scalar));

	kernel_step_add(field, WISP_STEP_FACT, fact, wisp_item_size(field->type));
}

const struct kernel_field *kernel_field_find(const kernel_fields *fields, const char *name)
{
	vector_for_each(field, fields)
		if (string_is(field->name, name))
			return field;
	return NULL;
}

static void add_context(kernel_fields *fields, u32 number)
{
	const struct wisp_context *context = wisp_context(number);
	struct kernel_field *field = kernel_field_add(fields, context->name, context->type);

	if (number == WISP_CONTEXT_procname)
		kernel_step_add(field, WISP_STEP_PROCNAME, 0, 0);
	else if (context->type.shape == WISP_SHAPE_SEQUENCE)
		kernel_step_add(field, WISP_STEP_STACK, number == WISP_CONTEXT_callstack_user, 0);
	else
		kernel_step_add(field, WISP_STEP_FACT, context->key, wisp_item_size(field->type));
}

int kernel_context_add(kernel_fields *fields, const struct context *context)
{
	const char *name = context->name;
	int number = context_from(context, WISP_FROM_KERNEL);
	struct suggestion suggestion = { .typed = name };

	if (context->per_cpu) {
		kernel_fact_add(fields, name,
				WISP_FACT_COUNTER + (context->counter - perf_counters),
				sizeof(u64));
		return 0;
	}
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
