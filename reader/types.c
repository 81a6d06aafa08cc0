// SPDX-License-Identifier: MIT
/* Parses CTF's types: integers, floats, strings, enums, structs, variants and arrays. */
#include <ctype.h>
#include <strings.h>

#include "reader/lexer.h"

#define ALIGN_BITS_MAX 4096
#define NUMBER_BITS_MAX 65536
#define EXPONENT_BITS_MAX 30

const struct type fallback_type = { .kind = TYPE_INTEGER, .bits = 8, .align = 8, .weight = 1 };

static struct type *type_new(struct lexer *lexer, enum type_kind kind)
{
	struct type *type = pool_alloc(lexer->pool, sizeof(*type));

	*type = (struct type){
		.kind = kind, .align = 1, .base = 10, .weight = 1, .original = type
	};
	return type;
}

/* Aliases can build a huge type from short text. These limits bound the cost of walking it. */
void type_include(struct lexer *lexer, struct type *outer, const struct type *inner)
{
	outer->depth = max(outer->depth, inner->depth + 1);
	outer->weight += inner->weight;
	outer->has_bits |= inner->has_bits;
	outer->clock = outer->clock ?: inner->clock;
	outer->needs_walk |= inner->needs_walk;
	if (outer->kind != TYPE_VARIANT)
		outer->align = max(outer->align, inner->align);
	if (outer->depth > TYPE_DEPTH_MAX || outer->weight > TYPE_WEIGHT_MAX)
		lexer_error(lexer, "a type nests deeper than %d or has over %d members",
			    TYPE_DEPTH_MAX, TYPE_WEIGHT_MAX);
}

static const struct type *find_owner(const struct lexer *lexer, const char *path)
{
	for (const struct enclosing_struct *around = lexer->enclosing; around;
	     around = around->outer)
		for (size_t i = around->type->members.count; i--;)
			if (around->type->members.items[i].name &&
			    path_starts_with(bare_name(path), around->type->members.items[i].name))
				return around->type;
	return NULL;
}

static void set_selector(struct lexer *lexer, struct type *type, const char *path)
{
	static const char *const starts[] = { [SCOPE_PACKET_HEADER] = "trace.packet.header.",
					      [SCOPE_PACKET_CONTEXT] = "stream.packet.context.",
					      [SCOPE_EVENT_HEADER] = "stream.event.header.",
					      [SCOPE_STREAM_CONTEXT] = "stream.event.context.",
					      [SCOPE_EVENT_CONTEXT] = "event.context.",
					      [SCOPE_PAYLOAD] = "event.fields.",
					      [SCOPE_NEAREST] = "" };
	struct selector *selector = &type->selector;

	while (!(selector->path = string_after(path, starts[selector->scope])))
		selector->scope++;
	selector->owner = find_owner(lexer, path);
	type->needs_walk |= !selector->owner || strchr(path, '.');
}

struct type *parse_length(struct lexer *lexer)
{
	struct type *array = type_new(lexer, TYPE_ARRAY);
	const char *value = lexer_value(lexer), *setting = string_after(value, "env.");

	if (setting)
		value = schema_setting(lexer->schema, setting) ?: value;
	if (isdigit((u8)*value))
		array->length = strtoull(value, NULL, 0);
	else if (*value == '-')
		lexer_error(lexer, "%s is not a length", value);
	else
		set_selector(lexer, array, value);
	return array;
}

const struct type *array_of(struct lexer *lexer, struct type *array, const struct type *element)
{
	array->element = element;
	array->is_text = element->kind == TYPE_INTEGER && element->is_text;
	type_include(lexer, array, element);
	return array;
}

const struct type *bit_field_of(struct lexer *lexer, const struct type *unit, u64 bits, bool named)
{
	struct type *type;

	if (unit->kind != TYPE_INTEGER || bits > unit->bits || (named && !bits)) {
		lexer_error(lexer, "a bit field of %llu bits does not fit its type", bits);
		return &fallback_type;
	}
	type = type_new(lexer, TYPE_INTEGER);
	*type = *unit;
	type->labels = fallback_type.labels;
	vector_for_each(label, &unit->labels)
		*pool_vector_add(lexer->pool, &type->labels) = *label;
	type->kind = named ? TYPE_INTEGER : TYPE_PADDING;
	type->unit = unit->bits;
	type->bits = bits;
	type->is_text = false;
	type->has_bits = type->needs_walk = true;
	return type;
}

static u32 checked_align(struct lexer *lexer, u64 align)
{
	if (align && align <= ALIGN_BITS_MAX && !(align & (align - 1)))
		return align;
	lexer_error(lexer, "%llu is not an alignment", align);
	return 1;
}

static u32 base_of(const char *value)
{
	if (strchr("xXph", *value))
		return 16;
	if (strchr("ob", *value))
		return *value == 'o' ? 8 : 2;
	return strtoul(value, NULL, 0) ?: 10;
}

static void set_attribute(struct lexer *lexer, struct type *type, const char *name,
			  const char *value)
{
	u64 number = strtoull(value, NULL, 0);

	if (string_is(name, "exp_dig"))
		type->exponent_bits = min(number, NUMBER_BITS_MAX);
	else if (string_is(name, "size") || string_is(name, "mant_dig"))
		type->bits = min(number, NUMBER_BITS_MAX + 1);
	else if (string_is(name, "align"))
		type->align = checked_align(lexer, number);
	else if (string_is(name, "signed"))
		type->is_signed = number || !strcasecmp(value, "true");
	else if (string_is(name, "base"))
		type->base = base_of(value);
	else if (string_is(name, "encoding"))
		type->is_text = strcasecmp(value, "none");
	else if (string_is(name, "map"))
		type->clock = value;
	else if (string_is(name, "byte_order") && !string_is(value, "native"))
		type->order = string_is(value, "le") ? ORDER_LITTLE : ORDER_BIG;
}

static void parse_attributes(struct lexer *lexer, struct type *type)
{
	while (lexer_in_block(lexer)) {
		const char *name = lexer_value(lexer);

		lexer_expect(lexer, "=");
		set_attribute(lexer, type, name, lexer_value(lexer));
		lexer_expect(lexer, ";");
	}
}

static const struct type *parse_number(struct lexer *lexer, enum type_kind kind, struct text *tag)
{
	struct type *type = type_new(lexer, kind);

	type->align = 0;
	lexer_expect(lexer, "{");
	parse_attributes(lexer, type);
	if (kind == TYPE_FLOAT && (!type->bits || type->exponent_bits - 1 >= EXPONENT_BITS_MAX))
		lexer_error(
			lexer,
			"a float with an exponent of %u bits and a mantissa of %u cannot be read",
			type->exponent_bits, type->bits);
	type->bits += kind == TYPE_FLOAT ? type->exponent_bits : 0;
	type->is_signed &= kind == TYPE_INTEGER;
	type->align = type->align ?: type->bits % 8 ? 1 : 8;
	type->has_bits = type->bits % 8;
	type->is_text &= type->bits == 8 && type->align == 8;
	if (type->bits - 1 >= NUMBER_BITS_MAX)
		lexer_error(lexer, "a number of %u bits cannot be read", type->bits);
	if (type->bits > 64 && kind == TYPE_INTEGER)
		type->kind = TYPE_WIDE;
	type->needs_walk = type->bits > 64 && kind == TYPE_FLOAT;
	return type;
}

static const struct type *parse_string(struct lexer *lexer, enum type_kind kind, struct text *tag)
{
	struct type *type = type_new(lexer, kind);

	if (lexer_accept(lexer, "{"))
		parse_attributes(lexer, type);
	type->align = 8;
	type->is_text = true;
	return type;
}

/* Appends the NAME of "struct NAME", "enum NAME" or "variant NAME" to @tag, if present. */
static bool parse_tag(struct lexer *lexer, struct text *tag)
{
	bool has_tag = lexer->kind == TOKEN_WORD;

	if (has_tag)
		text_printf(tag, " %s", lexer_word(lexer));
	return has_tag;
}

static void parse_labels(struct lexer *lexer, struct type *type)
{
	for (u64 next = 0; lexer_in_block(lexer); lexer_accept(lexer, ",")) {
		struct label label = { lexer_value(lexer), next, next };

		if (lexer_accept(lexer, "="))
			label.first = label.last = lexer_number(lexer);
		if (lexer_accept(lexer, "..."))
			label.last = lexer_number(lexer);
		*pool_vector_add(lexer->pool, &type->labels) = label;
		next = label.last + 1;
	}
}

static const struct type *parse_enum(struct lexer *lexer, enum type_kind kind, struct text *tag)
{
	bool has_tag = parse_tag(lexer, tag);
	const struct type *container;
	struct type *type;

	if (has_tag && !lexer_sees(lexer, ":") && !lexer_sees(lexer, "{"))
		return NULL;
	container = lexer_accept(lexer, ":") ? parse_type(lexer) : alias_find(lexer, "int");
	if (container->kind != TYPE_INTEGER || container->labels.count) {
		lexer_error(lexer, "an enumeration is not made of an integer of up to 64 bits");
		return &fallback_type;
	}
	type = type_new(lexer, kind);
	*type = *container;
	type->is_text = false;
	lexer_expect(lexer, "{");
	parse_labels(lexer, type);
	if (has_tag)
		alias_add(lexer, tag->bytes, type);
	return type;
}

static void copy_members(struct lexer *lexer, struct type *type, const struct type *named)
{
	type->original = named->original;
	type->align = named->align;
	type->needs_walk |= named->needs_walk;
	vector_for_each(member, &named->members) {
		type_include(lexer, type, member->type);
		*pool_vector_add(lexer->pool, &type->members) = *member;
	}
}

static const struct type *parse_compound(struct lexer *lexer, enum type_kind kind, struct text *tag)
{
	bool has_tag = parse_tag(lexer, tag), has_body;
	struct type *type = type_new(lexer, kind);

	if (kind == TYPE_VARIANT && lexer_accept(lexer, "<")) {
		set_selector(lexer, type, lexer_value(lexer));
		lexer_expect(lexer, ">");
	}
	has_body = !has_tag || lexer_sees(lexer, "{");
	if (has_body) {
		lexer_expect(lexer, "{");
		parse_members(lexer, type);
	} else if (type->selector.path || (kind == TYPE_STRUCT && lexer_sees(lexer, "align"))) {
		copy_members(lexer, type, alias_find(lexer, tag->bytes));
	} else {
		return NULL;
	}
	if (lexer_accept(lexer, "align")) {
		lexer_expect(lexer, "(");
		type->align = max(type->align, checked_align(lexer, lexer_number(lexer)));
		lexer_expect(lexer, ")");
	}
	if (has_tag && has_body)
		alias_add(lexer, tag->bytes, type);
	return type;
}

static const struct keyword {
	const char *word;
	enum type_kind kind;
	const struct type *(*parse)(struct lexer *lexer, enum type_kind kind, struct text *tag);
} keywords[] = {
	{ "integer", TYPE_INTEGER, parse_number }, { "floating_point", TYPE_FLOAT, parse_number },
	{ "string", TYPE_STRING, parse_string },   { "enum", TYPE_INTEGER, parse_enum },
	{ "struct", TYPE_STRUCT, parse_compound }, { "variant", TYPE_VARIANT, parse_compound },
};

static const struct keyword *keyword_seen(const struct lexer *lexer)
{
	for (size_t i = 0; i < ARRAY_SIZE(keywords); i++)
		if (lexer_sees(lexer, keywords[i].word))
			return &keywords[i];
	return NULL;
}

bool lexer_sees_type(const struct lexer *lexer)
{
	return keyword_seen(lexer);
}

const struct type *parse_keyword_type(struct lexer *lexer, struct text *name)
{
	const struct keyword *keyword = keyword_seen(lexer);
	const struct type *type = &fallback_type;

	text_add_string(name, keyword->word);
	lexer_next(lexer);
	if (++lexer->depth > TYPE_DEPTH_MAX)
		lexer_error(lexer, "types nest deeper than %d", TYPE_DEPTH_MAX);
	else
		type = keyword->parse(lexer, keyword->kind, name);
	lexer->depth--;
	return type;
}
