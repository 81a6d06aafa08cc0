/* SPDX-License-Identifier: MIT */
/* Samples one after another, as lines of text with the time in front, and their averages. */
#ifndef WISP_MONITOR_HISTORY_H
#define WISP_MONITOR_HISTORY_H

#include "common/base/text.h"
#include "monitor/sampler/sample.h"

#define HISTORY_OVERVIEW                                                                           \
	(COUNTERS_BIT(cpu) | COUNTERS_BIT(sched) | COUNTERS_BIT(pressure) | COUNTERS_BIT(memory) | \
	 COUNTERS_BIT(disk) | COUNTERS_BIT(network) | COUNTERS_BIT(process))

struct history {
	u32 groups;	  /* 0 for an overview of one line a sample */
	bool wide;	  /* every counter, not only the brief ones */
	const char *sort; /* a counter's name, for the groups that have one so named */
	size_t top;	  /* rows for a group of which only the busy are listed; 0 for all */

	/* Private; zeroed at first. */
	u64 samples;
	u64 lines;
	struct shown day; /* of the last line */
	struct counter_sample *sums;
	struct counter_sample *seconds; /* for which each figure was known */
};

/* Fails if `sort` names no counter of the groups. */
int history_check(const struct history *history);
void history_add(struct history *history, const struct counter_sample *figures, struct text *out);
/* Adds the averages, and frees what it holds. */
void history_finish(struct history *history, struct text *out);

/* The rows of a group in the order to show them, ending with NULL. The caller frees the array. */
const void **history_rows(const struct counter_sample *figures, enum counter_group_id group,
			  const char *sort);

#endif
