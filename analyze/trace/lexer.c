// SPDX-License-Identifier: MIT
#include "analyze/trace/lexer.h"

#include <ctype.h>

#include "common/base/error.h"

void lexer_refuse(struct lexer *lexer, const char *format, ...)
{
	autotext struct text message = {};
	va_list arguments;

	if (lexer->failed)
		return;
	va_start(arguments, format);
	text_vprintf(&message, format, arguments);
	va_end(arguments);
	failure_set(0, "%.200s",
		    lexer->kind == TOKEN_END ? "the text ends inside a declaration" :
					       message.bytes);
	lexer->failed = true;
	lexer->kind = TOKEN_END;
	lexer->at = lexer->end;
}

static bool looking_at(const struct lexer *lexer, const char *text)
{
	size_t length = strlen(text);

	return (size_t)(lexer->end - lexer->at) >= length && !memcmp(lexer->at, text, length);
}

static void skip_blanks(struct lexer *lexer)
{
	while (lexer->at < lexer->end) {
		const char *close = looking_at(lexer, "/*") ? "*/" : "\n";
		const char *found;

		if (isspace((u8)*lexer->at)) {
			lexer->at++;
			continue;
		}
		if (!looking_at(lexer, "/*") && !looking_at(lexer, "//"))
			return;
		found = memmem(lexer->at + 2, lexer->end - lexer->at - 2, close, strlen(close));
		if (!found)
			return;
		lexer->at = found + strlen(close);
	}
}

static char read_escape(struct lexer *lexer)
{
	static const char letters[] = "abfnrtv", meanings[] = "\a\b\f\n\r\t\v";
	const char *letter = memchr(letters, *lexer->at, sizeof(letters) - 1);
	bool hex = *lexer->at == 'x';
	char digits[4] = {}, *end;
	char code;

	if (!hex && (*lexer->at < '0' || *lexer->at > '7')) {
		code = *lexer->at++;
		return letter ? meanings[letter - letters] : code;
	}
	lexer->at += hex;
	memcpy(digits, lexer->at, min(lexer->end - lexer->at, hex ? 2 : 3));
	code = strtoul(digits, &end, hex ? 16 : 8);
	lexer->at += end - digits;
	return code;
}

static enum token_kind read_string(struct lexer *lexer)
{
	for (lexer->at++; lexer->at < lexer->end;) {
		char character = *lexer->at++;

		if (character == '"')
			return TOKEN_STRING;
		if (character == '\\' && lexer->at < lexer->end)
			character = read_escape(lexer);
		text_add(&lexer->token, &character, 1);
	}
	return TOKEN_END;
}

static bool in_word(const struct lexer *lexer)
{
	return lexer->at < lexer->end && !looking_at(lexer, "..") &&
	       (isalnum((u8)*lexer->at) || *lexer->at == '_' || *lexer->at == '.');
}

static enum token_kind read_token(struct lexer *lexer)
{
	bool negative = *lexer->at == '-';
	char *suffix;

	if (*lexer->at == '"')
		return read_string(lexer);
	if (!negative && !in_word(lexer)) {
		lexer->at += looking_at(lexer, "...") ? 3 : looking_at(lexer, ":=") ? 2 : 1;
		text_add(&lexer->token, lexer->start, lexer->at - lexer->start);
		return TOKEN_SIGN;
	}
	for (lexer->at++; in_word(lexer);)
		lexer->at++;
	text_add(&lexer->token, lexer->start, lexer->at - lexer->start);
	if (!isdigit((u8)lexer->token.bytes[negative]))
		return TOKEN_WORD;
	errno = 0;
	lexer->number = strtoull(lexer->token.bytes, &suffix, 0);
	if (!errno && !suffix[strspn(suffix, "uUlL")])
		return TOKEN_NUMBER;
	lexer->kind = TOKEN_NUMBER;
	lexer_refuse(lexer, "'%s' is not a whole number of up to 64 bits", lexer->token.bytes);
	return TOKEN_END;
}

void lexer_next(struct lexer *lexer)
{
	skip_blanks(lexer);
	lexer->start = lexer->at;
	lexer->token.length = 0;
	lexer->kind = lexer->at < lexer->end ? read_token(lexer) : TOKEN_END;
}

bool lexer_sees(const struct lexer *lexer, const char *token)
{
	return (lexer->kind == TOKEN_WORD || lexer->kind == TOKEN_SIGN) &&
	       string_is(lexer->token.bytes, token);
}

bool lexer_accept(struct lexer *lexer, const char *token)
{
	if (!lexer_sees(lexer, token))
		return false;
	lexer_next(lexer);
	return true;
}

void lexer_expect(struct lexer *lexer, const char *token)
{
	if (!lexer_accept(lexer, token))
		lexer_refuse(lexer, "'%s' stands where '%s' should", text_string(&lexer->token),
			     token);
}

bool lexer_in_block(struct lexer *lexer)
{
	if (lexer->kind == TOKEN_END)
		lexer_expect(lexer, "}");
	return !lexer->failed && !lexer_accept(lexer, "}");
}

u64 lexer_number(struct lexer *lexer)
{
	u64 number = lexer->number;

	if (lexer->kind != TOKEN_NUMBER)
		lexer_refuse(lexer, "'%s' is not a number", text_string(&lexer->token));
	lexer_next(lexer);
	return number;
}

const char *lexer_keep(struct lexer *lexer, const char *name)
{
	return *vector_add(&lexer->schema->names) = string_copy(name);
}

const char *lexer_value(struct lexer *lexer)
{
	const char *value = lexer_keep(lexer, text_string(&lexer->token));

	if (lexer->kind == TOKEN_END || lexer->kind == TOKEN_SIGN)
		lexer_refuse(lexer, "'%s' stands where a name or value should", value);
	lexer_next(lexer);
	return value;
}
