/* SPDX-License-Identifier: MIT */
/* The type of the rows (cells.h) that one rule's counts of one event give, and their bytes. */
#ifndef WISP_CONSUMERD_DRAIN_ROW_CLASS_H
#define WISP_CONSUMERD_DRAIN_ROW_CLASS_H

#include "common/base/text.h"
#include "common/ctf/schema.h"
#include "common/model/count.h"
#include "core/tally.h"

struct row_class {
	const struct ctf_schema *schema; /* the rows' buffer owns it */
	u32 key_count;
	u16 id;
	bool has_value, is_real, has_bucket, is_time;
};

/* Fills in @class but for its id. NULL if the event cannot be counted so. The caller owns it. */
struct ctf_schema *row_class_make(const struct ctf_schema *event, const struct count_spec *count,
				  struct row_class *class);

/* Whether the row so far is the class's keys, and no more. */
bool row_key_is_valid(const struct row_class *class, const struct text *row);

void row_add_figures(const struct row_class *class, struct text *row, u64 hits,
		     struct wisp_figures figures, u16 bucket);

#endif
