// SPDX-License-Identifier: MIT
#include "reader/walk.h"

#include <math.h>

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

/* Converts any IEEE 754 layout. For one wider than 64 bits, @bits are the top 64. */
static double real_of_any_size(u64 bits, const struct type *type)
{
	u32 size = min(type->bits, 64), fraction_bits = size - 1 - type->exponent_bits;
	u64 fraction = bits & ((1ULL << fraction_bits) - 1);
	int highest = (1 << type->exponent_bits) - 1, exponent = bits >> fraction_bits & highest;
	double magnitude = ldexp(fraction | (u64) !!exponent << fraction_bits,
				 max(exponent, 1) - highest / 2 - (int)fraction_bits);

	if (exponent == highest)
		magnitude = fraction ? NAN : INFINITY;
	return bits >> (size - 1) & 1 ? -magnitude : magnitude;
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

	if (type_is_single(type))
		return single.value;
	return type->bits == 64 && type->exponent_bits == 11 ? twice.value :
							       real_of_any_size(bits, type);
}

double event_real(const struct event *event, const struct field *field)
{
	u64 bits = field_is_number(field) ? event_bits(event, field) : 0;

	if (field_is_real(field))
		return real_from_bits(bits, field->type);
	return field && field->is_signed ? (double)(s64)bits : (double)bits;
}

void walk_start(struct ctf_walk *walk, const struct schema *schema, const u8 *base, const u8 *at,
		const u8 *end)
{
	/* Clearing the whole struct would take longer than a short walk. */
	memset(walk, 0, offsetof(struct ctf_walk, state));
	memset(walk->scopes, 0, sizeof(walk->scopes));
	walk->empty = walk->count = walk->floor = 0;
	walk->state = walk->open = NULL;
	walk->schema = schema;
	walk->base = base;
	walk->at = 8 * (at - base);
	walk->end = 8 * (end - base);
}

const struct walk_value *walk_find(const struct ctf_walk *walk, const char *name)
{
	for (u32 i = walk->count; i-- > walk->floor;) {
		const struct walk_value *value = &walk->values[i];

		if (value->type->kind == TYPE_INTEGER && *value->member->name == *name &&
		    string_is(value->member->name, name))
			return value;
	}
	return NULL;
}

const struct walk_value *walk_find_time(const struct ctf_walk *walk)
{
	for (u32 i = walk->count; i-- > walk->floor;)
		if (walk->values[i].type->kind == TYPE_INTEGER && walk->values[i].type->clock)
			return &walk->values[i];
	return walk_find(walk, "timestamp");
}

static const struct walk_value *find_child(const struct ctf_walk *walk,
					   const struct walk_value *parent, const char *path)
{
	const struct walk_value *alike = NULL;

	for (const struct walk_value *value = walk->values + walk->count; --value > parent;) {
		if (value->parent != parent || !value->member || !value->member->written)
			continue;
		if (path_starts_with(path, value->member->written))
			return value;
		if (!alike && path_starts_with(bare_name(path), bare_name(value->member->written)))
			alike = value;
	}
	return alike;
}

static const struct walk_value *find_below(const struct ctf_walk *walk,
					   const struct walk_value *value, const char *path)
{
	for (const char *dot; value && (dot = strchr(path, '.')); path = dot + 1)
		value = find_child(walk, value, path);
	return value ? find_child(walk, value, path) : NULL;
}

/* Some tracers omit the scope from a path into an earlier scope, so all are tried. */
static const struct walk_value *find_path(const struct ctf_walk *walk,
					  const struct selector *selector)
{
	const struct walk_value *found = NULL;

	if (selector->scope != SCOPE_NEAREST)
		return find_below(walk, walk->scopes[selector->scope], selector->path);
	for (const struct walk_value *open = walk->open; open && !found; open = open->parent)
		if (!selector->owner || open->type->original == selector->owner)
			found = find_below(walk, open, selector->path);
	for (int scope = SCOPE_COUNT; scope-- && !found;)
		found = find_below(walk, walk->scopes[scope], selector->path);
	return found;
}

static bool find_selector(const struct ctf_walk *walk, const struct type *type,
			  struct walk_value *found)
{
	const struct walk_value *value = find_path(walk, &type->selector);
	const struct field *field = !value && walk->event ?
					    class_selected(walk->event->class, walk->fields, type) :
					    NULL;

	if (field)
		*found = (struct walk_value){ .type = field->type,
					      .value = event_integer(walk->event, field) };
	else if (value)
		*found = *value;
	return (field || value) && found->type->kind == TYPE_INTEGER;
}

static struct walk_value *remember(struct ctf_walk *walk, const struct member *member,
				   const struct type *type, u64 value)
{
	if (walk->count == WALK_VALUES_MAX)
		return NULL;
	walk->values[walk->count] = (struct walk_value){ member, type, walk->open, value };
	return &walk->values[walk->count++];
}

static bool enter(struct ctf_walk *walk, const struct member *member, const struct type *type)
{
	walk->open = remember(walk, member, type, 0);
	return walk->open;
}

static bool leave(struct ctf_walk *walk)
{
	walk->open = walk->open->parent;
	return true;
}

/* Loads @bits bits of the next number, starting @below bits under its most significant. */
static inline u64 load_piece(const struct ctf_walk *walk, const struct type *type, u32 below,
			     u32 bits)
{
	bool big_endian = type_is_big_endian(type, walk->schema);
	u64 first = walk->at + (big_endian ? below : type->bits - below - bits);

	return narrow(load_bits(walk->base, first, bits, big_endian), 64 - bits, type->is_signed);
}

static inline bool walk_number(struct ctf_walk *walk, const struct member *member, const char *name,
			       const struct type *type)
{
	u64 value = load_piece(walk, type, 0, min(type->bits, 64));

	walk->at += type->bits;
	if (walk->visitor.number)
		walk->visitor.number(walk->state, name, type, value);
	return !member || remember(walk, member, type, value);
}

static __noinline bool walk_wide(struct ctf_walk *walk, const char *name, const struct type *type)
{
	autotext struct text digits = {};

	for (u32 below = 0, bits; walk->visitor.text && below < type->bits; below += bits) {
		u64 digit;

		bits = (type->bits - below) % 4 ?: 4;
		digit = narrow(load_piece(walk, type, below, bits), 64 - bits, false);
		if (digit || digits.length || below + bits == type->bits)
			text_printf(&digits, digits.length ? "%llx" : "0x%llx", digit);
	}
	walk->at += type->bits;
	if (walk->visitor.text)
		walk->visitor.text(walk->state, name, (struct span){ digits.bytes, digits.length });
	return true;
}

/* Text of @size bytes, or up to its NUL when @size is NULL. */
static bool walk_text(struct ctf_walk *walk, const char *name, const u64 *size)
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

/* A C bit field does not straddle its units, and one of no bits ends a unit. */
static inline bool align_for(struct ctf_walk *walk, const struct type *type)
{
	if (!type->unit)
		walk->at = round_up(walk->at, type->align);
	else if (!type->bits || walk->at % type->unit + type->bits > type->unit)
		walk->at = (walk->at + type->unit - 1) / type->unit * type->unit;
	return walk->at <= walk->end;
}

static bool walk_named(struct ctf_walk *walk, const struct member *member, const char *name,
		       const struct type *type);

static bool walk_members(struct ctf_walk *walk, const struct type *type)
{
	vector_for_each(member, &type->members)
		if (!walk_named(walk, member, member->name, member->type))
			return false;
	return true;
}

/* Zero-size elements are limited, or a corrupt length could loop almost for ever. */
static bool walk_elements(struct ctf_walk *walk, const struct type *element, u64 count)
{
	for (u32 known = walk->count; count--; walk->count = known) {
		u64 before = walk->at;

		if (!walk_named(walk, NULL, NULL, element))
			return false;
		walk->empty += walk->at == before ? element->weight : 0;
		if (walk->empty > WALK_EMPTY_MAX)
			return false;
	}
	return true;
}

static __noinline bool walk_compound(struct ctf_walk *walk, const struct member *member,
				     const char *name, const struct type *type)
{
	struct walk_value length = { .value = type->length };
	bool is_array = type->kind == TYPE_ARRAY, whole;

	if (type->selector.path && !find_selector(walk, type, &length))
		return false;
	if (type->is_text)
		return walk_text(walk, name, &length.value);
	if (walk->visitor.open)
		walk->visitor.open(walk->state, name, is_array);
	whole = is_array ? walk_elements(walk, type->element, length.value) :
			   enter(walk, member, type) && walk_members(walk, type) && leave(walk);
	if (walk->visitor.close)
		walk->visitor.close(walk->state, is_array);
	return whole;
}

static const struct member *member_named(const struct type *variant, const char *label)
{
	const struct member *alike = NULL;

	vector_for_each(member, &variant->members) {
		if (string_is(member->written, label))
			return member;
		if (!alike &&
		    (string_is(member->name, label) || string_is(member->name, bare_name(label))))
			alike = member;
	}
	return alike;
}

/* Labels may overlap, and not all of them need have a member. */
static __noinline bool walk_variant(struct ctf_walk *walk, const struct member *member,
				    const char *name, const struct type *type)
{
	const struct member *chosen = NULL;
	struct walk_value tag;

	if (!type->selector.path || !find_selector(walk, type, &tag))
		return false;
	vector_for_each(label, &tag.type->labels)
		if (!chosen && label_covers(label, tag.value))
			chosen = member_named(type, label->name);
	return chosen && enter(walk, member, type) &&
	       walk_named(walk, chosen, name, chosen->type) && leave(walk);
}

static bool walk_named(struct ctf_walk *walk, const struct member *member, const char *name,
		       const struct type *type)
{
	if (!align_for(walk, type))
		return false;
	if (type->kind == TYPE_STRING)
		return walk_text(walk, name, NULL);
	if (type->kind == TYPE_VARIANT)
		return walk_variant(walk, member, name, type);
	if (type->kind == TYPE_ARRAY || type->kind == TYPE_STRUCT)
		return walk_compound(walk, member, name, type);
	if (type->bits > walk->end - walk->at)
		return false;
	if (type->kind == TYPE_WIDE)
		return walk_wide(walk, name, type);
	if (type->kind != TYPE_PADDING)
		return walk_number(walk, member, name, type);
	walk->at += type->bits;
	return true;
}

bool walk_value(struct ctf_walk *walk, const struct type *type)
{
	return !type || walk_named(walk, NULL, NULL, type);
}

static bool enter_scope(struct ctf_walk *walk, enum scope_kind scope, const struct type *type)
{
	walk->open = NULL;
	if (!align_for(walk, type) || !enter(walk, NULL, type))
		return false;
	walk->scopes[scope] = walk->open;
	return true;
}

bool walk_scope(struct ctf_walk *walk, enum scope_kind scope, const struct type *type)
{
	return !type || (enter_scope(walk, scope, type) && walk_members(walk, type));
}

bool walk_event_header(struct ctf_walk *walk, const struct stream_class *stream,
		       const struct event *event)
{
	walk_start(walk, stream->schema, event->packet, event->packet, event->packet);
	walk->end = event->end_bit;
	if (!walk_scope(walk, SCOPE_PACKET_HEADER, stream->schema->packet_header) ||
	    !walk_scope(walk, SCOPE_PACKET_CONTEXT, stream->packet_context))
		return false;
	walk->at = event->first_bit;
	walk->floor = walk->count;
	return walk_scope(walk, SCOPE_EVENT_HEADER, stream->event_header);
}

/* Calls @take to walk each of the event's fields, until it returns false. */
static bool walk_fields(struct ctf_walk *walk, const struct event_class *class,
			bool (*take)(struct ctf_walk *, const struct field *, const struct member *,
				     void *),
			void *state)
{
	const struct type *scopes[] = { class->stream->event_context, class->context,
					class->payload };
	const struct field *field = class->fields.items;

	for (size_t i = 0; i < ARRAY_SIZE(scopes); i++) {
		if (!scopes[i])
			continue;
		if (!enter_scope(walk, SCOPE_STREAM_CONTEXT + i, scopes[i]))
			return false;
		vector_for_each(member, &scopes[i]->members)
			if (member->name ? !take(walk, field++, member, state) :
					   !walk_named(walk, member, NULL, member->type))
				return false;
	}
	return true;
}

struct decode_target {
	struct event *event;
	u64 *numbers;
};

static bool fill_field(struct ctf_walk *walk, const struct field *field,
		       const struct member *member, void *state)
{
	struct decode_target *target = state;
	u64 start;

	if (!align_for(walk, member->type))
		return false;
	start = walk->at;
	if (!walk_named(walk, member, NULL, member->type))
		return false;
	if (field_is_number(field)) {
		target->numbers[field->offset / sizeof(u64)] =
			htole64(walk->values[walk->count - 1].value);
	} else {
		target->event->part[field->part] = walk->base + start / 8;
		target->event->part[field->part + 1] = walk_place(walk);
	}
	return true;
}

bool walk_event_fields(struct ctf_walk *walk, struct event *event, u64 *numbers)
{
	event->part[0] = (const u8 *)numbers;
	return walk_fields(walk, event->class, fill_field,
			   &(struct decode_target){ event, numbers });
}

struct visit_target {
	const struct field *field;
	const struct walk_visitor *visitor;
};

static bool visit_field(struct ctf_walk *walk, const struct field *field,
			const struct member *member, void *state)
{
	const struct visit_target *target = state;

	if (field == target->field)
		walk->visitor = *target->visitor;
	return walk_named(walk, member, NULL, member->type) && field != target->field;
}

void event_visit(const struct event *event, const struct field *field,
		 const struct walk_visitor *visitor, void *state)
{
	const u8 *place = event_place(event, field);
	struct ctf_walk walk;

	if (event->class->is_walked) {
		bool whole = walk_event_header(&walk, event->class->stream, event);

		walk.state = state;
		if (whole)
			walk_fields(&walk, event->class, visit_field,
				    &(struct visit_target){ field, visitor });
		return;
	}
	walk_start(&walk, event->class->schema, event->packet, place,
		   place + event_bytes(event, field).size);
	walk.at += field->bit;
	walk.event = event;
	walk.fields = field - event->class->fields.items;
	walk.visitor = *visitor;
	walk.state = state;
	walk_value(&walk, field->type);
}
