/* SPDX-License-Identifier: MIT */
/* Escapes untrusted bytes from a trace for each output format: terminal, JSON, HTML and CSV. */
#ifndef WISP_ANALYZE_WRITE_QUOTE_H
#define WISP_ANALYZE_WRITE_QUOTE_H

#include "common/base/text.h"
#include "reader/event.h"

/* In double quotes, with \xNN for control characters and broken UTF-8. */
void quote_terminal(struct text *out, struct span text);

/* A string in which broken UTF-8 has become U+FFFD. It is safe inside <script> too. */
void quote_json(struct text *out, struct span text);

/* For HTML and SVG, in an element or in a quoted attribute. */
void quote_markup(struct text *out, struct span text);

/* A CSV cell. An apostrophe is put before text that a spreadsheet would run as a formula. */
void quote_csv(struct text *out, struct span text);

/* The shortest text that reads back as the same number of @bits bits. */
void text_add_real(struct text *out, double value, u32 bits);

#endif
