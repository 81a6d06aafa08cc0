// SPDX-License-Identifier: MIT
#include "analyze/trace/walk.h"

#include "common/base/text.h"

u64 load_bits(const u8 *bytes, u64 first, u32 bits, bool big_endian)
{
	u64 value = 0;

	if (first % 8 == 0 && bits % 8 == 0) {
		value = load_word(bytes + first / 8);
		return big_endian ? __builtin_bswap64(value) >> (64 - bits) : value;
	}
	for (u32 i = 0; i < bits; i++, first++) {
		u64 bit = bytes[first / 8] >> (big_endian ? 7 - first % 8 : first % 8) & 1;

		value |= bit << (big_endian ? bits - 1 - i : i);
	}
	return value;
}

double real_from_bits(u64 bits, const struct type *type)
{
	union {
		u32 bits;
		float value;
	} single = { bits };
	union {
		u64 bits;
		double value;
	} twice = { bits };

	return type->bits == 32 ? single.value : twice.value;
}

double event_real(const struct event *event, const struct field *field)
{
	u64 bits = field_is_number(field) ? event_bits(event, field) : 0;

	if (field_is_real(field))
		return real_from_bits(bits, field->type);
	return field && field->is_signed ? (double)(s64)bits : (double)bits;
}

void walk_start(struct walk *walk, const struct schema *schema, const u8 *base, const u8 *at,
		const u8 *end)
{
	memset(walk, 0, offsetof(struct walk, numbers));
	walk->schema = schema;
	walk->base = base;
	walk->at = 8 * (at - base);
	walk->end = 8 * (end - base);
}

const struct walk_number *walk_find(const struct walk *walk, const char *name)
{
	for (u32 age = 1; age <= min(walk->passed, WALK_NUMBERS_MAX); age++) {
		const struct walk_number *number =
			&walk->numbers[(walk->passed - age) % WALK_NUMBERS_MAX];

		if (string_is(number->name, name))
			return number;
	}
	return NULL;
}

const struct walk_number *walk_find_time(const struct walk *walk)
{
	for (u32 i = min(walk->passed, WALK_NUMBERS_MAX); i--;)
		if (walk->numbers[i].type->clock)
			return &walk->numbers[i];
	return walk_find(walk, "timestamp");
}

static bool find_selector(const struct walk *walk, const struct type *type,
			  struct walk_number *found)
{
	const struct walk_number *number = walk->event && type->scope != SCOPE_NEAREST ?
						   NULL :
						   walk_find(walk, type->selector);
	const struct field *field;

	*found = number ? *number : (struct walk_number){};
	if (number || !walk->event)
		return number;
	field = class_selected(walk->event->class, walk->fields, type);
	if (field_is_number(field))
		*found = (struct walk_number){ field->name, field->type,
					       event_integer(walk->event, field) };
	return found->type;
}

static bool walk_number(struct walk *walk, const char *name, const struct type *type)
{
	u64 value;

	if (type->bits > walk->end - walk->at)
		return false;
	value = load_bits(walk->base, walk->at, type->bits, type_is_big_endian(type, walk->schema));
	value = narrow(value, 64 - type->bits, type->is_signed);
	walk->at += type->bits;
	if (name)
		walk->numbers[walk->passed++ % WALK_NUMBERS_MAX] =
			(struct walk_number){ name, type, value };
	if (walk->visitor.number)
		walk->visitor.number(walk->state, name, type, value);
	return true;
}

/* Text of @size bytes, or up to its NUL when @size is NULL. */
static bool walk_text(struct walk *walk, const char *name, const u64 *size)
{
	const char *text = (const char *)walk_place(walk);
	u64 left = (walk->end - walk->at) / 8;
	u64 taken = size ? *size : strnlen(text, left) + 1;

	if (taken > left)
		return false;
	walk->at += 8 * taken;
	if (walk->visitor.text)
		walk->visitor.text(walk->state, name, (struct span){ text, strnlen(text, taken) });
	return true;
}

static bool walk_items(struct walk *walk, const struct type *type, u64 count)
{
	vector_for_each(member, &type->members)
		if (!walk_value(walk, member->name, member->type))
			return false;
	/* An element that takes no room ends the array, or a wild count would never end. */
	for (u64 before = ~0ULL; count-- && before != walk->at;) {
		before = walk->at;
		if (!walk_value(walk, NULL, type->element))
			return false;
	}
	return true;
}

/* What a value holds is out of scope after it. A header's id and time may be nested, and stay. */
static void forget_since(struct walk *walk, u32 passed)
{
	while (walk->event && walk->passed > passed)
		walk->numbers[--walk->passed % WALK_NUMBERS_MAX].name = NULL;
}

static bool walk_compound(struct walk *walk, const char *name, const struct type *type)
{
	struct walk_number length = { .value = type->length };
	bool is_array = type->kind == TYPE_ARRAY, whole;
	u32 passed = walk->passed;

	if (is_array && type->selector && !find_selector(walk, type, &length))
		return false;
	if (type->is_text)
		return walk_text(walk, name, &length.value);
	if (walk->visitor.open)
		walk->visitor.open(walk->state, name, is_array);
	whole = walk_items(walk, type, length.value);
	forget_since(walk, passed);
	if (walk->visitor.close)
		walk->visitor.close(walk->state, is_array);
	return whole;
}

static bool walk_variant(struct walk *walk, const char *name, const struct type *type)
{
	struct walk_number tag;
	const char *label;

	if (!find_selector(walk, type, &tag))
		return false;
	label = type_label(tag.type, tag.value) ?: "";
	vector_for_each(member, &type->members)
		if (string_is(member->name, label) ||
		    string_is(member->name, label + (*label == '_')))
			return walk_value(walk, name, member->type);
	return false;
}

bool walk_value(struct walk *walk, const char *name, const struct type *type)
{
	if (!type)
		return true;
	walk->at = round_up(walk->at, type->align);
	if (walk->at > walk->end)
		return false;
	if (type->kind == TYPE_STRING)
		return walk_text(walk, name, NULL);
	if (type->kind == TYPE_VARIANT)
		return walk_variant(walk, name, type);
	if (type->kind == TYPE_ARRAY || type->kind == TYPE_STRUCT)
		return walk_compound(walk, name, type);
	return walk_number(walk, name, type);
}

void event_visit(const struct event *event, const struct field *field,
		 const struct walk_visitor *visitor, void *state)
{
	const u8 *place = event_place(event, field);
	struct walk walk;

	walk_start(&walk, event->class->schema, event->packet, place,
		   place + event_bytes(event, field).size);
	walk.at += field->bit;
	walk.event = event;
	walk.fields = field - event->class->fields.items;
	walk.visitor = *visitor;
	walk.state = state;
	walk_value(&walk, NULL, field->type);
}
