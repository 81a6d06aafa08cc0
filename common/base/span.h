/* SPDX-License-Identifier: MIT */
/* A view of bytes that something else owns. */
#ifndef WISP_COMMON_BASE_SPAN_H
#define WISP_COMMON_BASE_SPAN_H

#include <endian.h>

#include "core/port.h"

/* Borrowed bytes, with no NUL after them. */
struct span {
	const char *bytes;
	size_t size;
};

static inline u64 load_word(const void *bytes)
{
	u64 word;

	memcpy(&word, bytes, sizeof(word));
	return le64toh(word);
}

#endif
