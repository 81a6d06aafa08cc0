/* SPDX-License-Identifier: MIT */
/* Formats a field of any type as text or JSON. print.c has fast paths for the common types. */
#ifndef WISP_ANALYZE_WRITE_VALUE_H
#define WISP_ANALYZE_WRITE_VALUE_H

#include "analyze/write/quote.h"

void value_write(struct text *out, const struct event *event, const struct field *field, bool json);

/* Like value_write() as text, but strings are not quoted, and an enum is only its label. */
void value_write_bare(struct text *out, const struct event *event, const struct field *field);

#endif
