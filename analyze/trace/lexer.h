/* SPDX-License-Identifier: MIT */
/*
 * The tokens of CTF's metadata language. The first fault sets the error line and ends the input,
 * so the parser's loops all stop and it checks once for each declaration.
 */
#ifndef WISP_ANALYZE_TRACE_LEXER_H
#define WISP_ANALYZE_TRACE_LEXER_H

#include "analyze/trace/schema.h"
#include "common/base/text.h"

enum token_kind {
	TOKEN_END,
	TOKEN_WORD, /* with its dots, as in packet.header */
	TOKEN_NUMBER,
	TOKEN_STRING,
	TOKEN_SIGN,
};

struct lexer {
	struct schema *schema; /* keeps the names */
	const char *start;     /* of the current token */
	const char *at;
	const char *end;
	enum token_kind kind;
	struct text token;
	u64 number;
	u32 depth;
	bool failed;
};

void lexer_next(struct lexer *lexer);
__printf(2, 3) void lexer_refuse(struct lexer *lexer, const char *format, ...);

/* Whether the current token is this word or sign. */
bool lexer_sees(const struct lexer *lexer, const char *token);
bool lexer_accept(struct lexer *lexer, const char *token);
void lexer_expect(struct lexer *lexer, const char *token);

/* False at the closing brace, which it takes, and after a fault. */
bool lexer_in_block(struct lexer *lexer);

u64 lexer_number(struct lexer *lexer);
/* Takes a word, string or number. The schema owns the result. */
const char *lexer_value(struct lexer *lexer);
const char *lexer_keep(struct lexer *lexer, const char *name);

/* The grammar of types, in types.c. After a fault they give a harmless stand-in. */
const struct type *parse_type(struct lexer *lexer);
bool parse_alias(struct lexer *lexer);

#endif
