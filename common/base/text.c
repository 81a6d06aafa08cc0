// SPDX-License-Identifier: MIT
#include "common/base/text.h"

#include <ctype.h>

#include "common/base/memory.h"

void text_free(struct text *text)
{
	free(text->bytes);
	*text = (struct text){};
}

char *text_reserve(struct text *text, size_t size)
{
	if (text->capacity - text->length <= size) {
		text->capacity = max(2 * text->capacity, text->length + size + 64);
		text->bytes = resize(text->bytes, text->capacity, 1);
	}
	return text->bytes + text->length;
}

void text_add(struct text *text, const void *bytes, size_t size)
{
	char *end = text_reserve(text, size);

	if (size)
		memcpy(end, bytes, size);
	end[size] = '\0';
	text->length += size;
}

void text_add_string(struct text *text, const char *string)
{
	text_add(text, string, strlen(string));
}

void text_vprintf(struct text *text, const char *format, va_list arguments)
{
	char *end = text_reserve(text, 0);
	size_t room = text->capacity - text->length;
	va_list again;
	size_t size;

	va_copy(again, arguments);
	size = max(vsnprintf(end, room, format, arguments), 0);
	if (size >= room)
		vsnprintf(text_reserve(text, size), size + 1, format, again);
	va_end(again);
	text->length += size;
}

void text_printf(struct text *text, const char *format, ...)
{
	text_add_arguments(text, format);
}

size_t utf8_character_size(const char *bytes, size_t size)
{
	static const u32 smallest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	const u8 *byte = (const u8 *)bytes;
	size_t length;
	u32 code;

	if (byte[0] < 0x80)
		return 1;
	length = __builtin_clz(~((u32)byte[0] << 24));
	if (length < 2 || length > 4 || length > size)
		return 0;
	code = byte[0] & (0x7f >> length);
	for (size_t i = 1; i < length; i++) {
		if ((byte[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (byte[i] & 0x3f);
	}
	if (code < smallest[length] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000))
		return 0;
	return length;
}

void text_add_printable(struct text *text, const char *bytes, size_t size)
{
	for (size_t at = 0; at < size;) {
		size_t length = utf8_character_size(bytes + at, size - at);
		u8 first = bytes[at];
		bool control = first < ' ' || first == 0x7f ||
			       (length == 2 && first == 0xc2 && (u8)bytes[at + 1] < 0xa0);

		if (!length || control) {
			text_printf(text, "\\x%02x", first);
			length = 1;
		} else {
			text_add(text, bytes + at, length);
		}
		at += length;
	}
}

static bool is_bare(const char *word)
{
	for (const char *at = word; *at; at++)
		if ((u8)*at < 0x80 && !isalnum(*at) && !strchr("%+,-./:=@_", *at))
			return false;
	return *word;
}

/* In $'...', an escape of two digits is complete, so a digit may follow it. */
static void add_escaped_word(struct text *text, const char *word)
{
	text_add_string(text, "$'");
	for (size_t run; *word; word += run) {
		run = strcspn(word, "\\'");
		text_add_printable(text, word, run);
		if (word[run])
			text_printf(text, "\\%c", word[run++]);
	}
	text_add_string(text, "'");
}

void text_add_word(struct text *text, const char *word)
{
	autotext struct text printable = {};

	text_add_printable(&printable, word, strlen(word));
	if (printable.length != strlen(word)) {
		add_escaped_word(text, word);
	} else if (is_bare(word)) {
		text_add_string(text, word);
	} else {
		text_add_string(text, "'");
		for (; *word; word++)
			text_add(text, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
		text_add_string(text, "'");
	}
}
