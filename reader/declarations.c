// SPDX-License-Identifier: MIT
/* Parses the C-like part of CTF metadata: type names, typedefs, declarators and members. */
#include "common/base/order.h"
#include "reader/lexer.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* What precedes the declarators: a type that is spelled out, or the name of one. */
struct specifiers {
	const struct type *type;
	struct text name;
	const char *last_word; /* either ends `name` or is the first declarator */
	bool is_typedef;
};

struct declarator {
	const char *name; /* NULL if it is abstract */
	u32 pointers;
	u32 depth;
	u32 dimensions;
	struct type *arrays[TYPE_DEPTH_MAX]; /* the outermost first */
};

static const struct type *alias_lookup(const struct schema *schema, const char *name)
{
	for (size_t i = schema->aliases.count; i--;)
		if (string_is(schema->aliases.items[i].name, name))
			return schema->aliases.items[i].type;
	return NULL;
}

const struct type *alias_find(struct lexer *lexer, const char *name)
{
	const struct type *type = alias_lookup(lexer->schema, name);

	if (!type)
		lexer_error(lexer, "the type '%s' is not declared", name);
	return type ?: &fallback_type;
}

void alias_add(struct lexer *lexer, const char *name, const struct type *type)
{
	if (!lexer->failed)
		*pool_vector_add(lexer->pool, &lexer->schema->aliases) =
			(struct member){ lexer_keep(lexer, name), type };
}

static void add_word(struct text *name, const char *word)
{
	if (word && name->length)
		text_add_string(name, " ");
	if (word)
		text_add_string(name, word);
}

static void specifiers_free(struct specifiers *specifiers)
{
	text_free(&specifiers->name);
}
#define autospecifiers __attribute__((cleanup(specifiers_free)))

static void parse_specifiers(struct lexer *lexer, struct specifiers *specifiers)
{
	while (lexer->kind == TOKEN_WORD) {
		if (lexer_accept(lexer, "const"))
			continue;
		if (lexer_accept(lexer, "typedef")) {
			specifiers->is_typedef = true;
		} else if (lexer_sees_type(lexer)) {
			/* C's grammar allows several. The earlier ones only declare their tags. */
			specifiers->name.length = 0;
			specifiers->type = parse_keyword_type(lexer, &specifiers->name);
		} else if (specifiers->type) {
			return;
		} else {
			add_word(&specifiers->name, specifiers->last_word);
			specifiers->last_word = lexer_word(lexer);
		}
	}
}

static void end_name(struct specifiers *specifiers)
{
	add_word(&specifiers->name, steal(specifiers->last_word));
}

/* In "unsigned long count", only what follows tells that the last word is a declarator. */
static const char *take_first_name(struct lexer *lexer, struct specifiers *specifiers)
{
	autofree char *whole = NULL;

	if (!specifiers->last_word)
		return NULL;
	whole = string_printf("%s %s", text_string(&specifiers->name), specifiers->last_word);
	if (specifiers->name.length && !lexer_sees(lexer, "*") && !lexer_sees(lexer, "(") &&
	    !(lexer_sees(lexer, ":") && alias_lookup(lexer->schema, whole)))
		return steal(specifiers->last_word);
	end_name(specifiers);
	return NULL;
}

static u32 parse_pointers(struct lexer *lexer)
{
	u32 count = 0;

	for (; lexer_accept(lexer, "*"); count++)
		while (lexer_accept(lexer, "const"))
			;
	return count;
}

/* Returns whether it declares a pointer. Array dimensions outside a pointer are ignored. */
static bool parse_declarator(struct lexer *lexer, struct declarator *declarator)
{
	u32 pointers = declarator->name ? 0 : parse_pointers(lexer);
	bool points = false;

	if (++declarator->depth > TYPE_DEPTH_MAX)
		lexer_error(lexer, "types nest deeper than %d", TYPE_DEPTH_MAX);
	if (!declarator->name && lexer_accept(lexer, "(")) {
		points = parse_declarator(lexer, declarator);
		lexer_expect(lexer, ")");
	} else if (!declarator->name && lexer->kind == TOKEN_WORD) {
		declarator->name = lexer_word(lexer);
	}
	while (lexer_accept(lexer, "[")) {
		struct type *array = parse_length(lexer);

		lexer_expect(lexer, "]");
		if (declarator->dimensions == TYPE_DEPTH_MAX)
			lexer_error(lexer, "types nest deeper than %d", TYPE_DEPTH_MAX);
		else if (!points)
			declarator->arrays[declarator->dimensions++] = array;
	}
	declarator->pointers += pointers;
	return points || pointers;
}

/* CTF has no pointers, so one must have an alias such as "struct page *". */
static const struct type *declared_type(struct lexer *lexer, const struct specifiers *specifiers,
					const struct declarator *declarator)
{
	const struct type *type = declarator->pointers ? NULL : specifiers->type;
	autotext struct text name = {};

	if (!type) {
		text_add_string(&name, text_string(&specifiers->name));
		for (u32 i = 0; i < declarator->pointers; i++)
			add_word(&name, "*");
		type = alias_find(lexer, text_string(&name));
	}
	for (u32 i = declarator->dimensions; i--;)
		type = array_of(lexer, declarator->arrays[i], type);
	return type;
}

const struct type *parse_type(struct lexer *lexer)
{
	autospecifiers struct specifiers specifiers = {};

	parse_specifiers(lexer, &specifiers);
	end_name(&specifiers);
	return specifiers.type ?: alias_find(lexer, text_string(&specifiers.name));
}

static void parse_alias_name(struct lexer *lexer, struct text *name)
{
	while (lexer->kind == TOKEN_WORD || lexer_sees(lexer, "*")) {
		if (!lexer_sees(lexer, "const"))
			add_word(name, lexer->token.bytes);
		lexer_next(lexer);
	}
	if (!name->length)
		lexer_word(lexer);
}

static void parse_typealias(struct lexer *lexer)
{
	autospecifiers struct specifiers specifiers = {};
	struct declarator declarator = {};
	const struct type *type;

	parse_specifiers(lexer, &specifiers);
	end_name(&specifiers);
	parse_declarator(lexer, &declarator);
	type = declared_type(lexer, &specifiers, &declarator);
	lexer_expect(lexer, ":=");
	do {
		autotext struct text name = {};

		parse_alias_name(lexer, &name);
		/* At the end of growing metadata, the name may be incomplete. */
		if (lexer->kind != TOKEN_END)
			alias_add(lexer, name.bytes, type);
	} while (lexer_accept(lexer, ","));
}

static void add_member(struct lexer *lexer, struct type *outer, const char *name,
		       const struct type *type)
{
	if (lexer_accept(lexer, ":"))
		type = bit_field_of(lexer, type, lexer_number(lexer), name);
	else if (!name)
		lexer_word(lexer);
	/* Checked here, so that no output format has to quote field names. */
	if (name && name[strspn(name, NAME_CHARACTERS)])
		lexer_error(lexer, "'%s' is not a field's name", name);
	type_include(lexer, outer, type);
	*pool_vector_add(lexer->pool, &outer->members) =
		(struct member){ name ? bare_name(name) : NULL, type, name };
}

static void parse_declarators(struct lexer *lexer, struct specifiers *specifiers,
			      struct type *outer)
{
	const char *first = take_first_name(lexer, specifiers);

	if (!first && specifiers->type && lexer_sees(lexer, ";"))
		return;
	do {
		struct declarator declarator = { steal(first) };
		const struct type *type;

		parse_declarator(lexer, &declarator);
		type = declared_type(lexer, specifiers, &declarator);
		if (specifiers->is_typedef && lexer->kind != TOKEN_END)
			alias_add(lexer, declarator.name ?: lexer_word(lexer), type);
		else if (outer)
			add_member(lexer, outer, declarator.name, type);
	} while (lexer_accept(lexer, ","));
}

void parse_declaration(struct lexer *lexer, struct type *outer)
{
	autospecifiers struct specifiers specifiers = {};

	if (lexer_accept(lexer, "typealias")) {
		parse_typealias(lexer);
	} else {
		parse_specifiers(lexer, &specifiers);
		if (!specifiers.type && !specifiers.name.length && !specifiers.last_word)
			lexer_word(lexer);
		/* A tag alone announces a type, which only a pointer can use. */
		if (specifiers.last_word || !lexer_sees(lexer, ";"))
			parse_declarators(lexer, &specifiers, outer);
	}
	lexer_expect(lexer, ";");
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct member *)a)->name, ((const struct member *)b)->name);
}

/* If a struct has both `_size` and `size`, all its members keep their underscores. */
static void keep_names_apart(struct type *type)
{
	autofree VECTOR(struct member) sorted = {};
	bool clash = false;

	vector_for_each(member, &type->members)
		if (member->name)
			*vector_add(&sorted) = *member;
	vector_sort(&sorted, compare_names);
	for (size_t i = 1; i < sorted.count; i++)
		clash |= string_is(sorted.items[i - 1].name, sorted.items[i].name) &&
			 !string_is(sorted.items[i - 1].written, sorted.items[i].written);
	vector_for_each(member, &type->members)
		member->name = clash ? member->written : member->name;
	type->needs_walk |= clash;
}

void parse_members(struct lexer *lexer, struct type *type)
{
	struct enclosing_struct enclosing = { type, lexer->enclosing };
	size_t outer_aliases = lexer->schema->aliases.count;

	if (type->kind == TYPE_STRUCT)
		lexer->enclosing = &enclosing;
	while (lexer_in_block(lexer))
		parse_declaration(lexer, type);
	lexer->enclosing = enclosing.outer;
	lexer->schema->aliases.count = outer_aliases;
	keep_names_apart(type);
}
