/* SPDX-License-Identifier: MIT */
/*
 * The lexer for CTF's metadata language (TSDL), and the parser's shared functions. The first error
 * sets the failure message and ends the input. All loops of the parser then stop, so it needs to
 * check for errors only once per declaration.
 */
#ifndef WISP_READER_LEXER_H
#define WISP_READER_LEXER_H

#include "common/base/text.h"
#include "reader/schema.h"

enum token_kind {
	TOKEN_END,
	TOKEN_WORD,
	TOKEN_NUMBER,
	TOKEN_STRING,
	TOKEN_SIGN,
};

/* The structures that the parser is inside. */
struct enclosing_struct {
	const struct type *type;
	const struct enclosing_struct *outer;
};

struct lexer {
	struct schema *schema;
	struct pool *pool; /* the schema's */
	const char *start; /* of the current token */
	const char *at;
	const char *end;
	enum token_kind kind;
	struct text token;
	u64 number;
	u32 depth;
	const struct enclosing_struct *enclosing;
	bool failed;
};

void lexer_next(struct lexer *lexer);
__printf(2, 3) void lexer_error(struct lexer *lexer, const char *format, ...);

/* Whether the current token is this word or punctuation. lexer_accept() also consumes it. */
bool lexer_sees(const struct lexer *lexer, const char *token);
bool lexer_accept(struct lexer *lexer, const char *token);
void lexer_expect(struct lexer *lexer, const char *token);

/* False at the closing brace, which it consumes, and after an error. */
bool lexer_in_block(struct lexer *lexer);

/* Accepts signs and parentheses too. */
u64 lexer_number(struct lexer *lexer);
/* The schema owns the results. A value is a number, a string, or a dotted path. */
const char *lexer_word(struct lexer *lexer);
const char *lexer_value(struct lexer *lexer);
const char *lexer_keep(struct lexer *lexer, const char *name);

/* What the functions below return after an error. */
extern const struct type fallback_type;

/* In declarations.c. */
const struct type *parse_type(struct lexer *lexer);
/* Parses through the semicolon. Declared fields are added to @outer, which may be NULL. */
void parse_declaration(struct lexer *lexer, struct type *outer);
/* Starts after the opening brace. */
void parse_members(struct lexer *lexer, struct type *type);
const struct type *alias_find(struct lexer *lexer, const char *name);
void alias_add(struct lexer *lexer, const char *name, const struct type *type);

/* In types.c. */
bool lexer_sees_type(const struct lexer *lexer);
/* Appends the keyword and tag to @name, as in "struct page". NULL if that is all there is. */
const struct type *parse_keyword_type(struct lexer *lexer, struct text *name);
/* Returns an array type without its element, which array_of() adds. */
struct type *parse_length(struct lexer *lexer);
const struct type *array_of(struct lexer *lexer, struct type *array, const struct type *element);
const struct type *bit_field_of(struct lexer *lexer, const struct type *unit, u64 bits, bool named);
void type_include(struct lexer *lexer, struct type *outer, const struct type *inner);

#endif
