/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * A bounds-checked walk over bytes from outside, in host byte order. Reading past the end gives
 * zeros and sets `failed`, so a parser checks once, when it is done. It borrows the bytes.
 */
#ifndef WISP_CORE_CURSOR_H
#define WISP_CORE_CURSOR_H

#include "core/port.h"

struct cursor {
	const u8 *at;
	size_t left;
	bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
	return (struct cursor){ .at = bytes, .left = size };
}

/* The next @size bytes, or NULL. */
static inline const void *cursor_take(struct cursor *cursor, size_t size)
{
	const u8 *start = cursor->at;

	if (size > cursor->left) {
		cursor->failed = true;
		cursor->left = 0;
		return NULL;
	}
	cursor->at += size;
	cursor->left -= size;
	return start;
}

static inline void cursor_copy(struct cursor *cursor, void *to, size_t size)
{
	const void *from = cursor_take(cursor, size);

	if (from)
		memcpy(to, from, size);
	else
		memset(to, 0, size);
}

#define cursor_get(cursor, type)                              \
	({                                                    \
		type taken_;                                  \
		cursor_copy(cursor, &taken_, sizeof(taken_)); \
		taken_;                                       \
	})

/* The word @offset bytes ahead. The caller's cursor stays where it is. */
static inline u32 cursor_u32_at(struct cursor cursor, size_t offset)
{
	cursor_take(&cursor, offset);
	return cursor_get(&cursor, u32);
}

/* The next NUL-terminated string, or "". */
static inline const char *cursor_string(struct cursor *cursor)
{
	size_t length = cursor->left ? strnlen((const char *)cursor->at, cursor->left) : 0;
	const char *string = cursor_take(cursor, length + 1);

	return string ? string : "";
}

#endif
