// SPDX-License-Identifier: MIT
#include "analyze/write/quote.h"

#define REPLACEMENT "\xef\xbf\xbd"

/* Writes one character of @size bytes; a size of 0 stands for a byte that is not UTF-8. */
typedef void escape_fn(struct text *out, const char *character, size_t size);

static bool is_plain(char character)
{
	return character >= ' ' && character < 0x7f && character != '"' && character != '\\' &&
	       character != '<' && character != '>' && character != '&' && character != '\'';
}

static bool is_control(const char *character, size_t size)
{
	u8 first = *character;

	return first < ' ' || first == 0x7f ||
	       (size == 2 && first == 0xc2 && (u8)character[1] < 0xa0);
}

static void quote(struct text *out, struct span text, const char *mark, escape_fn *escape)
{
	text_add_string(out, mark);
	for (size_t at = 0, size; at < text.size; at += size ?: 1) {
		for (size = 0; at + size < text.size && is_plain(text.bytes[at + size]);)
			size++;
		if (size) {
			text_add(out, text.bytes + at, size);
		} else {
			size = utf8_character_size(text.bytes + at, text.size - at);
			escape(out, text.bytes + at, size);
		}
	}
	text_add_string(out, mark);
}

static bool escape_by_letter(struct text *out, char character)
{
	static const char meanings[] = "\"\\\n\t\r", letters[] = "\"\\ntr";
	const char *found = memchr(meanings, character, sizeof(meanings) - 1);

	if (found)
		text_printf(out, "\\%c", letters[found - meanings]);
	return found;
}

static void escape_terminal(struct text *out, const char *character, size_t size)
{
	if (!escape_by_letter(out, *character))
		text_add_printable(out, character, size ?: 1);
}

static void escape_utf8(struct text *out, const char *character, size_t size)
{
	text_add(out, size ? character : REPLACEMENT, size ?: strlen(REPLACEMENT));
}

static void escape_json(struct text *out, const char *character, size_t size)
{
	if (escape_by_letter(out, *character))
		return;
	if (size && (is_control(character, size) || *character == '<'))
		text_printf(out, "\\u%04x", (u8)character[size - 1]);
	else
		escape_utf8(out, character, size);
}

static void escape_markup(struct text *out, const char *character, size_t size)
{
	if (size == 1 && !is_control(character, size))
		text_printf(out, "&#%d;", *character);
	else if (size == 3 && !memcmp(character, "\xef\xbf", 2) && (u8)character[2] >= 0xbe)
		text_add_string(out, REPLACEMENT); /* XML forbids U+FFFE and U+FFFF */
	else
		text_add_printable(out, character, size ?: 1);
}

static void escape_csv(struct text *out, const char *character, size_t size)
{
	if (*character == '"')
		text_add_string(out, "\"\"");
	else if (*character == '\n' || *character == '\t')
		text_add(out, character, 1);
	else
		text_add_printable(out, character, size ?: 1);
}

void quote_terminal(struct text *out, struct span text)
{
	quote(out, text, "\"", escape_terminal);
}

void quote_json(struct text *out, struct span text)
{
	quote(out, text, "\"", escape_json);
}

void quote_markup(struct text *out, struct span text)
{
	quote(out, text, "", escape_markup);
}

void quote_csv(struct text *out, struct span text)
{
	size_t first = 0;

	while (first + 1 < text.size && text.bytes[first] == ' ')
		first++;
	text_add_string(out, text.size && strchr("=+-@\t\n", text.bytes[first]) ? "\"'" : "\"");
	quote(out, text, "", escape_csv);
	text_add_string(out, "\"");
}

void text_add_real(struct text *out, double value, u32 bits)
{
	char digits[32];

	for (int precision = bits == 32 ? 6 : 15; precision <= 17; precision++) {
		snprintf(digits, sizeof(digits), "%.*g", precision, value);
		if ((bits == 32 ? strtof(digits, NULL) : strtod(digits, NULL)) == value)
			break;
	}
	text_add_string(out, digits);
}
