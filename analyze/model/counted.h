/* SPDX-License-Identifier: MIT */
/*
 * Rows of counts (common/model/count.h), as reports ask for them and read them. A row stands for
 * many events, and has no thread but the one that its keys name.
 */
#ifndef WISP_ANALYZE_MODEL_COUNTED_H
#define WISP_ANALYZE_MODEL_COUNTED_H

#include "analyze/model/analysis.h"
#include "analyze/stats/histogram.h"
#include "common/model/rule.h"

/* What `wisp watch` has counted for a report, in place of the events in its `record`. */
struct count_plan {
	rule_list rules;
	enum domain domain;	 /* of those */
	struct count_spec *each; /* or else those events are still taken, and all counted so */
	bool is_risky;		 /* it works only if a field is of the right type */
	bool needs_cgroups;	 /* whether or not it is counted */
};

/* Appends a rule that counts as @count says. @by and @pair are comma-separated, or NULL. */
void count_plan_add(struct count_plan *plan, const struct rule_kind *kind, const char *pattern,
		    const char *filter, struct count_spec count, const char *by, const char *pair);

void count_plan_free(struct count_plan *plan);

#define COUNTS_HITS ((struct count_spec){})
#define COUNTS_TIME(name, part, ...) \
	((struct count_spec){ part, .histogram = (part) == COUNT_END, .timer = name, __VA_ARGS__ })

/* A handler for rows of durations names these fields, from number @first on. */
#define TIMED_FIELDS COUNTED_HITS, "duration_sum", "duration_min", "duration_max"
enum {
	TIMED_FIELD_COUNT = 4
};

static inline struct many counted_times(const struct hit *hit, int first)
{
	return (struct many){ hit_integer(hit, first), hit_integer(hit, first + 1),
			      hit_integer(hit, first + 2), hit_integer(hit, first + 3) };
}

/* The thread whose id is in that field, even if it has exited since. */
struct thread *counted_thread(const struct hit *hit, int field);

#endif
