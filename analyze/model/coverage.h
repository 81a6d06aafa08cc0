/* SPDX-License-Identifier: MIT */
/*
 * What a session recorded, and when: its rules, filters, trackers and pauses, parsed from the
 * `coverage` entry in the metadata's `env` (doc/trace-format.md). A trace without that entry is
 * assumed to have every hit of the events that it declares. The analysis's pool owns it all.
 */
#ifndef WISP_ANALYZE_MODEL_COVERAGE_H
#define WISP_ANALYZE_MODEL_COVERAGE_H

#include "common/base/json.h"
#include "common/base/map.h"
#include "reader/trace.h"

/* A period in which the rules and the tracker did not change. */
struct period {
	u64 begin;
	u64 end; /* ~0ULL for the last */
	struct subtrace *subtrace;
	json_t *rules;
	json_t *tracker;   /* NULL if every process is recorded */
	json_t *processes; /* the pids that the tracker matched at the beginning */
	bool has_children; /* their children are tracked too */
};

/* One sub-trace of one session, through all its chunks and snapshots. */
struct subtrace {
	const struct schema *schema; /* the first of `schemas` */
	VECTOR(const struct schema *) schemas;
	VECTOR(struct period) periods; /* in time order */
	bool is_settled;
	struct map events; /* the declared event names; see subtrace_events() */
	size_t classes_seen;
};

/* Zeroed is empty. Periods do not move after coverage_update() has returned. */
struct trace_coverage {
	struct map by_name;
	VECTOR(struct subtrace *) subtraces;
	size_t schemas_seen;
};

/* Adds the sub-traces that the trace has gained. */
void coverage_update(struct trace_coverage *coverage, struct pool *pool, const struct trace *trace);

/* Returns a map whose keys are the event names that any chunk of the sub-trace declares. */
const struct map *subtrace_events(struct subtrace *subtrace, const struct trace *trace);

enum share {
	SHARE_NONE,
	SHARE_FILTERED,
	SHARE_ALL,
};

/* How much of an event was recorded. For SHARE_FILTERED, sets *@filter unless it is NULL. */
enum share period_share(const struct period *period, const char *event, const char **filter);

static inline bool period_is_pause(const struct period *period)
{
	return !json_array_size(period->rules);
}

/* The filter of any rule in any period, or NULL. */
const char *coverage_any_filter(const struct trace_coverage *coverage);

/* A quick test for one rule of "*" without a filter. False does not prove a restriction. */
bool period_takes_everything(const struct period *period);

#endif
