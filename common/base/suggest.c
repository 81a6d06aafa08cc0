// SPDX-License-Identifier: MIT
#include "common/base/suggest.h"

#include <ctype.h>
#include <stdio.h>

/* Insertions, deletions, replacements and swaps of neighbours, ignoring case. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	u32 rows[3][SUGGEST_WORD_MAX + 1];

	for (size_t i = 0; i <= a_length; i++) {
		u32 *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];

		for (size_t j = 0; j <= b_length; j++) {
			if (!i || !j) {
				row[j] = i + j;
				continue;
			}
			row[j] = above[j - 1] + (tolower((u8)a[i - 1]) != tolower((u8)b[j - 1]));
			row[j] = min(row[j], min(above[j], row[j - 1]) + 1);
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				row[j] = min(row[j], two_above[j - 2] + 1);
		}
	}
	return rows[a_length % 3][b_length];
}

bool suggest(struct suggestion *suggestion, const char *known)
{
	size_t typed_length = strlen(suggestion->typed), known_length = strlen(known);
	size_t near = min(typed_length / 4 + (typed_length > 1), 3), distance;

	if (typed_length > SUGGEST_WORD_MAX || known_length > SUGGEST_WORD_MAX)
		return !strcmp(suggestion->typed, known);
	distance = edit_distance(suggestion->typed, typed_length, known, known_length);
	if (distance <= near && (!suggestion->hint[0] || distance < suggestion->distance)) {
		suggestion->distance = distance;
		snprintf(suggestion->hint, sizeof(suggestion->hint), " (did you mean '%s'?)",
			 known);
	}
	return !strcmp(suggestion->typed, known);
}
