/* SPDX-License-Identifier: MIT */
/* The lexer of the filter language. A token borrows the expression's text. */
#ifndef WISP_COMMON_FILTER_TOKEN_H
#define WISP_COMMON_FILTER_TOKEN_H

#include "common/base/text.h"

enum filter_token_kind {
	TOKEN_END,
	TOKEN_INTEGER,
	TOKEN_REAL, /* `number` has the bits of a double */
	TOKEN_STRING,
	TOKEN_NAME, /* with its dots and colons, as in $ctx.vpid */
	TOKEN_SIGN,
	TOKEN_BAD,
};

struct token {
	enum filter_token_kind kind;
	const char *start;
	size_t length;
	s64 number;
	const char *problem; /* of TOKEN_BAD */
};

struct token token_at(const char *text);
bool token_is(const struct token *token, const char *sign);

/* Appends a string token's value, and says whether that is a pattern. */
bool token_string(const struct token *token, struct text *value);

#endif
