/* SPDX-License-Identifier: MIT */
/* A growing run of bytes, always followed by a NUL. Zeroed is empty; it owns `bytes`. */
#ifndef WISP_COMMON_BASE_TEXT_H
#define WISP_COMMON_BASE_TEXT_H

#include <stdarg.h>

#include "core/port.h"

struct text {
	char *bytes;
	size_t length;
	size_t capacity;
};

void text_free(struct text *text);
#define autotext __attribute__((cleanup(text_free)))

/* Makes room for @size more bytes and returns where they go. The length does not change. */
char *text_reserve(struct text *text, size_t size);
void text_add(struct text *text, const void *bytes, size_t size);
void text_add_string(struct text *text, const char *string);
__printf(2, 3) void text_printf(struct text *text, const char *format, ...);
void text_vprintf(struct text *text, const char *format, va_list arguments);
/* In a function whose last named parameter is @format: appends what its arguments make. */
#define text_add_arguments(text, format)                \
	do {                                            \
		va_list arguments_;                     \
		va_start(arguments_, format);           \
		text_vprintf(text, format, arguments_); \
		va_end(arguments_);                     \
	} while (0)

/* For a terminal: control characters and broken UTF-8 become \xNN. */
void text_add_printable(struct text *text, const char *bytes, size_t size);

/* As one word for a shell, quoted if it has to be. It is printable too. */
void text_add_word(struct text *text, const char *word);

/* The size of the valid UTF-8 character at @bytes, or 0. */
size_t utf8_character_size(const char *bytes, size_t size);

static inline const char *text_string(const struct text *text)
{
	return text->length ? text->bytes : "";
}

static inline bool string_is(const char *a, const char *b)
{
	return a && b ? !strcmp(a, b) : a == b;
}

/* What follows @prefix in @string, or NULL. */
static inline const char *string_after(const char *string, const char *prefix)
{
	return strncmp(string, prefix, strlen(prefix)) ? NULL : string + strlen(prefix);
}

#endif
