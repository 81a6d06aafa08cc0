// SPDX-License-Identifier: MIT
#include "common/filter/token.h"

#include <ctype.h>
#include <stdlib.h>

static bool in_name(char c)
{
	return isalnum((u8)c) || c == '_' || c == '.' || c == ':';
}

static const char *bad(struct token *token, const char *problem)
{
	token->kind = TOKEN_BAD;
	token->problem = problem;
	return token->start + 1;
}

static const char *scan_number(struct token *token)
{
	char *end, *real_end;
	double real = strtod(token->start, &real_end);

	errno = 0;
	token->kind = TOKEN_INTEGER;
	token->number = strtoull(token->start, &end, 0);
	if (real_end > end &&
	    strspn(token->start, "0123456789") < (size_t)(real_end - token->start)) {
		token->kind = TOKEN_REAL;
		memcpy(&token->number, &real, sizeof(real));
		end = real_end;
	} else if (errno) {
		return bad(token, "the number does not fit in 64 bits");
	}
	end += strspn(end, token->kind == TOKEN_REAL ? "fFlL" : "uUlL");
	return in_name(*end) ? bad(token, "this is not a number") : end;
}

static const char *scan_string(struct token *token)
{
	const char *at = token->start + 1;

	token->kind = TOKEN_STRING;
	for (; *at != '"'; at++) {
		at += *at == '\\';
		if (!*at)
			return bad(token, "the string has no closing quote");
	}
	return at + 1;
}

static const char *scan_sign(struct token *token)
{
	static const char *const pairs[] = { "<<", ">>", "<=", ">=", "==", "!=", "&&", "||" };

	token->kind = TOKEN_SIGN;
	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
		if (string_after(token->start, pairs[i]))
			return token->start + 2;
	if (*token->start == '=')
		return bad(token, "write == to compare");
	if (*token->start == '\'')
		return bad(token, "put strings in double quotes");
	return strchr("()[]!~&|^<>+-*/%", *token->start) ?
		       token->start + 1 :
		       bad(token, "this character has no meaning");
}

struct token token_at(const char *text)
{
	struct token token = { .start = text + strspn(text, " \t\r\n") };
	const char *end = token.start;

	if (isdigit((u8)end[*end == '.'])) {
		end = scan_number(&token);
	} else if (*end == '"') {
		end = scan_string(&token);
	} else if (isalpha((u8)*end) || *end == '_' || *end == '$') {
		token.kind = TOKEN_NAME;
		while (in_name(*++end))
			;
	} else if (*end) {
		end = scan_sign(&token);
	}
	token.length = end - token.start;
	return token;
}

bool token_is(const struct token *token, const char *sign)
{
	return token->kind == TOKEN_SIGN && token->length == strlen(sign) &&
	       string_after(token->start, sign);
}

bool token_string(const struct token *token, struct text *value)
{
	const char *end = token->start + token->length - 1, *at;
	bool pattern = false;

	for (at = token->start + 1; at < end; at += 1 + (*at == '\\'))
		pattern |= *at == '*';
	for (at = token->start + 1; at < end; at++) {
		at += *at == '\\' && !pattern;
		text_add(value, at, 1);
	}
	text_add(value, "", 1);
	return pattern;
}
