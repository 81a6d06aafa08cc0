/* SPDX-License-Identifier: MIT */
/* "Did you mean": offer each known word, then print the hint. Start with { .typed = word }. */
#ifndef WISP_COMMON_BASE_SUGGEST_H
#define WISP_COMMON_BASE_SUGGEST_H

#include "core/port.h"

#define SUGGEST_WORD_MAX 256

struct suggestion {
	const char *typed;
	size_t distance;
	char hint[SUGGEST_WORD_MAX + 32]; /* " (did you mean 'x'?)", or empty */
};

/* Returns whether @known is exactly what was typed, so that one loop can also look it up. */
bool suggest(struct suggestion *suggestion, const char *known);

#endif
