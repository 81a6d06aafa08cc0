/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Patterns, for event names and filters alike: `*` is any run of bytes, `\` quotes the next. */
#ifndef WISP_CORE_GLOB_H
#define WISP_CORE_GLOB_H

#include "core/port.h"

/* The text ends at its NUL or after @limit bytes. */
static inline bool wisp_glob_bounded(const char *pattern, const char *text, size_t limit)
{
	const char *after_star = NULL;
	size_t at = 0, star_took = 0;

	while (at < limit && text[at]) {
		bool quoted = pattern[0] == '\\' && pattern[1];

		if (*pattern == '*') {
			after_star = ++pattern;
			star_took = at;
		} else if (pattern[quoted] == text[at]) {
			pattern += 1 + quoted;
			at++;
		} else if (after_star) {
			pattern = after_star;
			at = ++star_took;
		} else {
			return false;
		}
	}
	while (*pattern == '*')
		pattern++;
	return !*pattern;
}

static inline bool wisp_glob(const char *pattern, const char *text)
{
	return wisp_glob_bounded(pattern, text, (size_t)-1);
}

#endif
