/* SPDX-License-Identifier: MIT */
/* Rows of figures as columns of text and as JSON. */
#ifndef WISP_MONITOR_ROWS_H
#define WISP_MONITOR_ROWS_H

#include "common/base/json.h"
#include "common/base/text.h"
#include "monitor/sampler/sample.h"

/* Its first label, or "" if it has none. */
const char *row_key_label(enum counter_group_id group, const void *row);

/* Escaped, then padded to @width columns. Like printf's, a negative width aligns to the left. */
void cell_add(struct text *line, const char *content, int width);
/* Drops the blanks at the end of the line, and ends it. */
void line_end(struct text *line);

/* The brief counters, or with @wide all. Without a @row, their headings. It adds no newline. */
void row_add_cells(struct text *line, enum counter_group_id group, const void *row, bool wide);

json_t *figure_json(double figure); /* null for the unknown and the unlimited */
/* A member for each of @groups: its row, or an array of its rows if it has labels. */
json_t *sample_json(const struct counter_sample *figures, u32 groups);

#endif
