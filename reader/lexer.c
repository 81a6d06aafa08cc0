// SPDX-License-Identifier: MIT
#include "reader/lexer.h"

#include <ctype.h>

#include "common/base/error.h"

#define UNICODE_MAX 0x10ffff

void lexer_error(struct lexer *lexer, const char *format, ...)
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

static inline bool looking_at(const struct lexer *lexer, const char *text)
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
		if (!found && *close == '*')
			return;
		lexer->at = found ? found + strlen(close) : lexer->end;
	}
}

/* Consumes up to @count digits, while their value does not exceed @most. */
static u32 read_digits(struct lexer *lexer, int base, int count, u32 most)
{
	u32 value = 0;

	for (; count-- && lexer->at < lexer->end && isxdigit((u8)*lexer->at); lexer->at++) {
		int digit = isdigit((u8)*lexer->at) ? *lexer->at - '0' :
						      tolower((u8)*lexer->at) - 'a' + 10;

		if (digit >= base || (u64)value * base + digit > most)
			break;
		value = value * base + digit;
	}
	return value;
}

static void add_utf8(struct text *text, u32 code)
{
	int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

	text_add(text, &(u8){ more ? 0xff80 >> more | code >> 6 * more : code }, 1);
	while (more--)
		text_add(text, &(u8){ 0x80 | (code >> 6 * more & 0x3f) }, 1);
}

static void read_escape(struct lexer *lexer)
{
	static const char letters[] = "abfnrtv", meanings[] = "\a\b\f\n\r\t\v";
	const char *letter = memchr(letters, *lexer->at, sizeof(letters) - 1);
	bool octal = *lexer->at >= '0' && *lexer->at <= '7';
	u8 code = octal ? read_digits(lexer, 8, 3, UINT8_MAX) : (u8)*lexer->at++;

	if (!octal && (code == 'u' || code == 'U')) {
		add_utf8(&lexer->token, read_digits(lexer, 16, code == 'u' ? 4 : 8, UNICODE_MAX));
		return;
	}
	if (!octal && code == 'x')
		code = read_digits(lexer, 16, 3, UINT8_MAX);
	text_add(&lexer->token, letter ? (const void *)&meanings[letter - letters] : &code, 1);
}

static bool read_quoted(struct lexer *lexer)
{
	for (char quote = *lexer->at++; lexer->at < lexer->end;) {
		char character = *lexer->at++;

		if (character == quote)
			return true;
		if (character == '\\' && lexer->at < lexer->end)
			read_escape(lexer);
		else
			text_add(&lexer->token, &character, 1);
	}
	return false;
}

/* Several characters make one number, as in GCC. */
static enum token_kind read_character(struct lexer *lexer)
{
	if (!read_quoted(lexer))
		return TOKEN_END;
	lexer->number = 0;
	for (size_t i = 0; i < lexer->token.length; i++)
		lexer->number = lexer->number << 8 | (u8)lexer->token.bytes[i];
	lexer->token.length = 0;
	text_printf(&lexer->token, "%llu", lexer->number);
	return TOKEN_NUMBER;
}

static bool in_word(const struct lexer *lexer)
{
	return lexer->at < lexer->end && (isalnum((u8)*lexer->at) || *lexer->at == '_');
}

static enum token_kind read_sign(struct lexer *lexer)
{
	lexer->at += looking_at(lexer, "...")				? 3 :
		     looking_at(lexer, ":=") || looking_at(lexer, "->") ? 2 :
									  1;
	text_add(&lexer->token, lexer->start, lexer->at - lexer->start);
	return TOKEN_SIGN;
}

static enum token_kind read_token(struct lexer *lexer)
{
	char *suffix;

	lexer->at += looking_at(lexer, "L\"") || looking_at(lexer, "L'");
	if (*lexer->at == '"')
		return read_quoted(lexer) ? TOKEN_STRING : TOKEN_END;
	if (*lexer->at == '\'')
		return read_character(lexer);
	if (!in_word(lexer))
		return read_sign(lexer);
	while (in_word(lexer))
		lexer->at++;
	text_add(&lexer->token, lexer->start, lexer->at - lexer->start);
	if (!isdigit((u8)*lexer->token.bytes))
		return TOKEN_WORD;
	errno = 0;
	lexer->number = strtoull(lexer->token.bytes, &suffix, 0);
	if (!errno && !suffix[strspn(suffix, "uUlL")])
		return TOKEN_NUMBER;
	lexer->kind = TOKEN_NUMBER;
	lexer_error(lexer, "'%s' is not a whole number of up to 64 bits", lexer->token.bytes);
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
	       *lexer->token.bytes == *token && string_is(lexer->token.bytes, token);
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
		lexer_error(lexer, "'%s' stands where '%s' should", text_string(&lexer->token),
			    token);
}

bool lexer_in_block(struct lexer *lexer)
{
	if (lexer->kind == TOKEN_END)
		lexer_expect(lexer, "}");
	return !lexer->failed && !lexer_accept(lexer, "}");
}

const char *lexer_keep(struct lexer *lexer, const char *name)
{
	return pool_defer(lexer->pool, free, string_copy(name));
}

const char *lexer_word(struct lexer *lexer)
{
	const char *word = lexer_keep(lexer, text_string(&lexer->token));

	if (lexer->kind != TOKEN_WORD)
		lexer_error(lexer, "'%s' stands where a name should", word);
	lexer_next(lexer);
	return word;
}

/* Appends a value to @value, and returns the kind of its first token. */
static enum token_kind read_value(struct lexer *lexer, struct text *value)
{
	bool negative = false, has_sign = false;
	enum token_kind kind;
	u64 parentheses = 0;

	for (; lexer_sees(lexer, "(") || lexer_sees(lexer, "+") || lexer_sees(lexer, "-");
	     lexer_next(lexer)) {
		parentheses += lexer_sees(lexer, "(");
		has_sign |= !lexer_sees(lexer, "(");
		negative ^= lexer_sees(lexer, "-");
	}
	kind = lexer->kind;
	if (kind == TOKEN_END || kind == TOKEN_SIGN || (has_sign && kind != TOKEN_NUMBER))
		lexer_error(lexer, "'%s' stands where a name or value should",
			    text_string(&lexer->token));
	if (negative)
		text_add_string(value, "-");
	text_add_string(value, text_string(&lexer->token));
	lexer_next(lexer);
	while (kind == TOKEN_WORD && (lexer_accept(lexer, ".") || lexer_accept(lexer, "->")))
		text_printf(value, ".%s", lexer_word(lexer));
	for (; parentheses; parentheses--)
		lexer_expect(lexer, ")");
	return kind;
}

u64 lexer_number(struct lexer *lexer)
{
	autotext struct text value = {};

	if (read_value(lexer, &value) != TOKEN_NUMBER)
		lexer_error(lexer, "'%s' is not a number", text_string(&value));
	return strtoull(text_string(&value), NULL, 0);
}

const char *lexer_value(struct lexer *lexer)
{
	autotext struct text value = {};

	read_value(lexer, &value);
	return lexer_keep(lexer, text_string(&value));
}
