// SPDX-License-Identifier: MIT
/* The grammar of types in CTF's metadata language. */
#include <strings.h>

#include "analyze/trace/lexer.h"

#define ALIGN_BITS_MAX 4096
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

static const struct type stand_in = { .kind = TYPE_INTEGER, .bits = 8, .align = 8, .weight = 1 };

static struct type *type_new(struct lexer *lexer, enum type_kind kind)
{
	struct type *type = zalloc(sizeof(*type));

	*type = (struct type){ .kind = kind, .align = 1, .base = 10, .weight = 1 };
	return *vector_add(&lexer->schema->types) = type;
}

/* Aliases can nest without the text doing so; both limits keep every later walk short. */
static void type_include(struct lexer *lexer, struct type *outer, const struct type *inner)
{
	outer->depth = max(outer->depth, inner->depth + 1);
	outer->weight += inner->weight;
	outer->has_bits |= inner->has_bits;
	outer->clock = outer->clock ?: inner->clock;
	outer->far_path = outer->far_path ?: inner->far_path;
	if (outer->kind != TYPE_VARIANT)
		outer->align = max(outer->align, inner->align);
	if (outer->depth > TYPE_DEPTH_MAX || outer->weight > TYPE_WEIGHT_MAX)
		lexer_refuse(lexer, "a type nests deeper than %d or has over %d members",
			     TYPE_DEPTH_MAX, TYPE_WEIGHT_MAX);
}

static const struct type *alias_find(struct lexer *lexer, const char *name)
{
	const struct schema *schema = lexer->schema;

	for (size_t i = schema->aliases.count; i--;)
		if (string_is(schema->aliases.items[i].name, name))
			return schema->aliases.items[i].type;
	lexer_refuse(lexer, "the type '%s' is not declared", name);
	return &stand_in;
}

static void alias_add(struct lexer *lexer, const char *name, const struct type *type)
{
	if (!lexer->failed)
		*vector_add(&lexer->schema->aliases) =
			(struct member){ lexer_keep(lexer, name), type };
}

/* A leading underscore only keeps a name from being taken for a keyword. */
static const char *field_name(const char *path)
{
	const char *dot = strrchr(path, '.');
	const char *name = dot ? dot + 1 : path;

	return name + (*name == '_');
}

static void set_selector(struct type *type, const char *path)
{
	static const char *const starts[] = { [SCOPE_STREAM_CONTEXT] = "stream.event.context.",
					      [SCOPE_EVENT_CONTEXT] = "event.context.",
					      [SCOPE_PAYLOAD] = "event.fields.",
					      [SCOPE_NEAREST] = "" };

	type->selector = field_name(path);
	for (type->scope = 0; !string_after(path, starts[type->scope]);)
		type->scope++;
	if (strchr(string_after(path, starts[type->scope]), '.'))
		type->far_path = path;
}

static void parse_length(struct lexer *lexer, struct type *array)
{
	const char *value = lexer->kind == TOKEN_NUMBER ? NULL : lexer_value(lexer);
	const char *setting = value ? string_after(value, "env.") : NULL;

	if (!value)
		array->length = lexer_number(lexer);
	else if (setting && schema_setting(lexer->schema, setting))
		array->length = strtoull(schema_setting(lexer->schema, setting), NULL, 0);
	else
		set_selector(array, value);
}

static u32 checked_align(struct lexer *lexer, u64 align)
{
	if (align && align <= ALIGN_BITS_MAX && !(align & (align - 1)))
		return align;
	lexer_refuse(lexer, "%llu is not an alignment", align);
	return 1;
}

static u32 base_of(const char *value)
{
	if (strchr("xXph", *value))
		return 16;
	if (strchr("ob", *value))
		return *value == 'o' ? 8 : 2;
	return atoi(value) ?: 10;
}

static void set_attribute(struct lexer *lexer, struct type *type, const char *name,
			  const char *value)
{
	u64 number = strtoull(value, NULL, 0);

	if (string_is(name, "exp_dig") && number != 8 && number != 11)
		lexer_refuse(lexer, "a float with an exponent of %llu bits cannot be read", number);
	else if (string_is(name, "size") || string_is(name, "exp_dig") ||
		 string_is(name, "mant_dig"))
		type->bits += min(number, 1024);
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

static const struct type *parse_number(struct lexer *lexer, enum type_kind kind)
{
	struct type *type = type_new(lexer, kind);

	type->align = 0;
	lexer_expect(lexer, "{");
	parse_attributes(lexer, type);
	type->align = type->align ?: type->bits % 8 ? 1 : 8;
	type->has_bits = type->bits % 8;
	type->is_text &= type->bits == 8 && type->align == 8;
	if (kind == TYPE_FLOAT ? type->bits != 32 && type->bits != 64 : type->bits - 1 >= 64)
		lexer_refuse(lexer, "a number of %u bits cannot be read", type->bits);
	return type;
}

static const struct type *parse_string(struct lexer *lexer, enum type_kind kind)
{
	struct type *type = type_new(lexer, kind);

	if (lexer_accept(lexer, "{"))
		parse_attributes(lexer, type);
	type->align = 8;
	type->is_text = true;
	return type;
}

/* "struct NAME" and its kin, or NULL where the type has no name. */
static char *parse_tag(struct lexer *lexer, enum type_kind kind)
{
	return lexer->kind == TOKEN_WORD ? string_printf("%d %s", kind, lexer_value(lexer)) : NULL;
}

static const struct type *tag_find(struct lexer *lexer, const char *tag)
{
	if (tag)
		return alias_find(lexer, tag);
	lexer_expect(lexer, "{");
	return &stand_in;
}

static void parse_labels(struct lexer *lexer, struct type *type)
{
	for (u64 next = 0; lexer_in_block(lexer); lexer_accept(lexer, ",")) {
		struct label label = { lexer_value(lexer), next, next };

		if (lexer_accept(lexer, "="))
			label.first = label.last = lexer_number(lexer);
		if (lexer_accept(lexer, "..."))
			label.last = lexer_number(lexer);
		*vector_add(&type->labels) = label;
		next = label.last + 1;
	}
}

static const struct type *parse_enum(struct lexer *lexer, enum type_kind kind)
{
	autofree char *tag = parse_tag(lexer, kind);
	const struct type *container;
	struct type *type;

	if (!lexer_sees(lexer, ":") && !lexer_sees(lexer, "{"))
		return tag_find(lexer, tag);
	container = lexer_accept(lexer, ":") ? parse_type(lexer) : alias_find(lexer, "int");
	if (container->kind != TYPE_INTEGER || container->labels.count) {
		lexer_refuse(lexer, "an enumeration is not made of an integer");
		return &stand_in;
	}
	type = type_new(lexer, kind);
	*type = *container;
	type->is_text = false;
	lexer_expect(lexer, "{");
	parse_labels(lexer, type);
	if (tag)
		alias_add(lexer, tag, type);
	return type;
}

/* In x[2][3], the first length is the outermost. */
static const struct type *parse_dimensions(struct lexer *lexer, const struct type *element,
					   int depth)
{
	struct type *array;

	if (depth > TYPE_DEPTH_MAX || !lexer_accept(lexer, "["))
		return element;
	array = type_new(lexer, TYPE_ARRAY);
	parse_length(lexer, array);
	lexer_expect(lexer, "]");
	array->element = parse_dimensions(lexer, element, depth + 1);
	array->is_text = array->element->kind == TYPE_INTEGER && array->element->is_text;
	type_include(lexer, array, array->element);
	return array;
}

static const struct type *parse_keyword_type(struct lexer *lexer);

/* Words up to the next sign, as in "unsigned long count". Gives the last; @before has the rest. */
static const char *parse_words(struct lexer *lexer, struct text *before)
{
	const char *last = lexer_value(lexer);

	while (lexer->kind == TOKEN_WORD) {
		text_printf(before, before->length ? " %s" : "%s", last);
		last = lexer_value(lexer);
	}
	return last;
}

static char *parse_alias_name(struct lexer *lexer)
{
	autotext struct text before = {};
	const char *last = parse_words(lexer, &before);

	return before.length ? string_printf("%s %s", before.bytes, last) : string_copy(last);
}

/* A type and a name. The name keeps its underscore. */
static struct member parse_declaration(struct lexer *lexer, const struct type **base)
{
	autotext struct text alias = {};
	const char *name;

	*base = *base ?: parse_keyword_type(lexer);
	name = *base ? lexer_value(lexer) : parse_words(lexer, &alias);
	*base = *base ?: alias_find(lexer, text_string(&alias));
	return (struct member){ name, parse_dimensions(lexer, *base, 0) };
}

static void parse_members(struct lexer *lexer, struct type *type)
{
	size_t outer_aliases = lexer->schema->aliases.count;

	while (lexer_in_block(lexer)) {
		const struct type *base = NULL;

		if (parse_alias(lexer))
			continue;
		do {
			struct member member = parse_declaration(lexer, &base);

			member.name = field_name(member.name);
			/* So every writer can use field names as they are. */
			if (member.name[strspn(member.name, NAME_CHARACTERS)])
				lexer_refuse(lexer, "'%s' is not a field's name", member.name);
			type_include(lexer, type, member.type);
			*vector_add(&type->members) = member;
		} while (lexer_accept(lexer, ","));
		lexer_expect(lexer, ";");
	}
	lexer->schema->aliases.count = outer_aliases;
}

static const struct type *parse_compound(struct lexer *lexer, enum type_kind kind)
{
	autofree char *tag = parse_tag(lexer, kind);
	struct type *type = type_new(lexer, kind);

	if (lexer_accept(lexer, "<")) {
		set_selector(type, lexer_value(lexer));
		lexer_expect(lexer, ">");
	}
	if (!lexer_accept(lexer, "{")) {
		const struct type *named = tag_find(lexer, tag);

		if (!type->selector)
			return named;
		vector_for_each(member, &named->members) {
			type_include(lexer, type, member->type);
			*vector_add(&type->members) = *member;
		}
		return type;
	}
	parse_members(lexer, type);
	if (lexer_accept(lexer, "align")) {
		lexer_expect(lexer, "(");
		type->align = max(type->align, checked_align(lexer, lexer_number(lexer)));
		lexer_expect(lexer, ")");
	}
	if (tag)
		alias_add(lexer, tag, type);
	return type;
}

static const struct type *parse_keyword_type(struct lexer *lexer)
{
	static const struct {
		const char *word;
		enum type_kind kind;
		const struct type *(*parse)(struct lexer *lexer, enum type_kind kind);
	} keywords[] = {
		{ "integer", TYPE_INTEGER, parse_number },
		{ "floating_point", TYPE_FLOAT, parse_number },
		{ "string", TYPE_STRING, parse_string },
		{ "enum", TYPE_INTEGER, parse_enum },
		{ "struct", TYPE_STRUCT, parse_compound },
		{ "variant", TYPE_VARIANT, parse_compound },
	};
	const struct type *type = NULL;

	if (++lexer->depth > TYPE_DEPTH_MAX)
		lexer_refuse(lexer, "types nest deeper than %d", TYPE_DEPTH_MAX);
	for (size_t i = 0; i < ARRAY_SIZE(keywords) && !type; i++)
		if (lexer_accept(lexer, keywords[i].word))
			type = keywords[i].parse(lexer, keywords[i].kind);
	lexer->depth--;
	return type;
}

const struct type *parse_type(struct lexer *lexer)
{
	const struct type *type = parse_keyword_type(lexer);
	autofree char *name = type ? NULL : parse_alias_name(lexer);

	return type ?: alias_find(lexer, name);
}

bool parse_alias(struct lexer *lexer)
{
	const struct type *type = NULL;
	autofree char *name = NULL;
	struct member alias;

	if (lexer_accept(lexer, "typedef")) {
		for (alias = parse_declaration(lexer, &type); lexer_accept(lexer, ",");
		     alias = parse_declaration(lexer, &type))
			alias_add(lexer, alias.name, alias.type);
	} else if (lexer_accept(lexer, "typealias")) {
		type = parse_type(lexer);
		lexer_expect(lexer, ":=");
		name = parse_alias_name(lexer);
		alias = (struct member){ name, type };
	} else {
		return false;
	}
	lexer_expect(lexer, ";");
	alias_add(lexer, alias.name, alias.type);
	return true;
}
