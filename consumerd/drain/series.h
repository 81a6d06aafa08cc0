/* SPDX-License-Identifier: MIT */
/* The running totals of a counting channel's rows (cells.h), for `wisp monitor` to serve. */
#ifndef WISP_CONSUMERD_DRAIN_SERIES_H
#define WISP_CONSUMERD_DRAIN_SERIES_H

#include "common/base/json.h"
#include "common/base/map.h"
#include "consumerd/drain/row_class.h"

#define SERIES_MAX 4096

/* Zeroed is empty. Its owner locks it. */
struct series_table {
	struct map by_name;
	u64 unlisted; /* the hits of keys that came when it was full */
	struct text name;
};

/* @row is a whole row of @class, for the rule with that number. */
void series_add(struct series_table *table, const struct row_class *class, u16 rule,
		const struct text *row);

/* Adds "series" and "unlisted" to @channel. */
void series_describe(const struct series_table *table, json_t *channel);
void series_free(struct series_table *table);

#endif
