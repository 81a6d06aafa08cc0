// SPDX-License-Identifier: MIT
#include "common/base/error.h"
#include "common/base/text.h"
#include "consumerd/source/kernel/recipe.h"

typedef VECTOR(struct wisp_step) step_list;

static bool has_items(const struct kernel_field *field)
{
	return field->type.shape != WISP_SHAPE_SCALAR && !(field->type.scalar & WISP_SCALAR_TEXT);
}

static int find_operand(const struct kernel_event *event, const char *name, bool context,
			kernel_fields *operands)
{
	const struct kernel_field *field;
	struct context parsed;

	if (context)
		return context_parse(name, &parsed) ?: kernel_context_add(operands, &parsed);
	field = kernel_field_find(&event->fields, name);
	if (!field)
		return fail(-ENOENT, "%s has no field '%s'", event->name, name);
	*vector_add(operands) = *field;
	return 0;
}

int recipe_find_operands(const struct kernel_event *event, const struct wisp_filter *filter,
			 kernel_fields *operands)
{
	wisp_for_each_operand(operand, filter) {
		int error = find_operand(event, operand.name, operand.context, operands);

		if (error)
			return error;
		if (has_items(&operands->items[operands->count - 1]) !=
		    (operand.index != WISP_NO_INDEX))
			return fail(-ENOENT,
				    "'%s' needs an index if it is a list, and none otherwise",
				    operand.name);
	}
	return 0;
}

/* A carry only goes up, so the second may add. */
bool recipe_join_moves(struct wisp_step *first, const struct wisp_step *second)
{
	u32 shift = 8 * first->size;

	if (first->kind != WISP_STEP_MOVE || second->kind != WISP_STEP_MOVE || first->add ||
	    first->from + first->size != second->from || first->size + second->size > sizeof(u64))
		return false;
	first->size += second->size;
	first->add = (u64)second->add << shift;
	first->mask = (first->mask & ((1ULL << shift) - 1)) | second->mask << shift;
	return true;
}

static void add_field(step_list *steps, const struct kernel_field *field)
{
	for (u32 i = 0; i < field->step_count; i++)
		if (!steps->count ||
		    !recipe_join_moves(&steps->items[steps->count - 1], &field->steps[i]))
			*vector_add(steps) = field->steps[i];
}

static struct wisp_reading reading_of(const struct kernel_field *field, u32 first_step)
{
	return (struct wisp_reading){
		.first_step = first_step,
		.size = field->type.scalar & WISP_SCALAR_TEXT ? 0 : wisp_item_size(field->type),
		.is_signed = !!(field->type.scalar & WISP_SCALAR_SIGNED),
		.counted = field->type.shape == WISP_SHAPE_SEQUENCE,
	};
}

struct wisp_recipe *recipe_make(const struct kernel_event *event, u16 id,
				const kernel_fields *contexts, const struct wisp_filter *filter,
				const kernel_fields *operands)
{
	struct wisp_recipe header = { .id = id,
				      .ownerless = event->ownerless,
				      .launches = event->launches };
	autofree step_list steps = {};
	struct text block = {};

	memcpy(header.subjects, event->subjects, sizeof(header.subjects));
	vector_for_each(field, contexts)
		add_field(&steps, field);
	vector_for_each(field, &event->fields)
		add_field(&steps, field);
	vector_add(&steps)->kind = WISP_STEP_END;
	for (u32 i = 0; filter && i < filter->operand_count; i++) {
		header.readings[i] = reading_of(&operands->items[i], steps.count);
		add_field(&steps, &operands->items[i]);
		vector_add(&steps)->kind = WISP_STEP_END;
	}
	header.step_count = steps.count;
	header.size = wisp_recipe_steps_end(&header) + (filter ? filter->size : 0);

	text_add(&block, &header, sizeof(header));
	text_add(&block, steps.items, steps.count * sizeof(*steps.items));
	if (filter)
		text_add(&block, filter, filter->size);
	return (struct wisp_recipe *)block.bytes;
}

struct ctf_schema *schema_of_fields(const char *name, const kernel_fields *fields)
{
	struct ctf_schema *schema = ctf_schema_new(name);

	vector_for_each(field, fields)
		ctf_add(schema, field->name, field->type);
	return schema;
}

struct ctf_schema *schema_of_contexts(const kernel_fields *contexts)
{
	return contexts->count ? schema_of_fields("contexts", contexts) : NULL;
}
