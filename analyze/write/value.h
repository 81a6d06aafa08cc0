/* SPDX-License-Identifier: MIT */
/* A field of any type as text or as JSON. print.c has quicker ways for the common types. */
#ifndef WISP_ANALYZE_WRITE_VALUE_H
#define WISP_ANALYZE_WRITE_VALUE_H

#include "analyze/write/quote.h"

void value_write(struct text *out, const struct event *event, const struct field *field, bool json);

/* For a cell or a label: text as it is, an enumeration's label alone, the rest as above. */
void value_write_bare(struct text *out, const struct event *event, const struct field *field);

#endif
