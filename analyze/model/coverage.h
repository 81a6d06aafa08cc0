/* SPDX-License-Identifier: MIT */
/*
 * What a session was recording, and when: its rules, filters, trackers and pauses, as `env` has
 * them (doc/architecture.md). A trace that does not say is taken to have all hits of the events
 * that it declares.
 */
#ifndef WISP_ANALYZE_MODEL_COVERAGE_H
#define WISP_ANALYZE_MODEL_COVERAGE_H

#include "common/base/json.h"
#include "common/base/map.h"
#include "reader/trace.h"

/* A stretch in which nothing changed. */
struct period {
	u64 begin;
	u64 end; /* ~0ULL for the last */
	struct subtrace *subtrace;
	json_t *rules;
	json_t *tracker;   /* NULL if every process is recorded */
	json_t *processes; /* the pids that the tracker matched at the beginning */
	bool has_children; /* and their children match too */
};

/* One sub-trace of one session, through all its chunks and snapshots. */
struct subtrace {
	const struct schema *schema; /* the first */
	VECTOR(const struct schema *) schemas;
	VECTOR(struct period) periods; /* in time order */
	bool is_settled;
	struct map events; /* the names that they declare; see subtrace_events() */
	size_t classes_seen;
};

/* Zeroed is empty. A period does not move once it is there. */
struct trace_coverage {
	struct map by_name;
	VECTOR(struct subtrace *) subtraces;
	size_t schemas_seen;
};

/* Adds the sub-traces that the trace has gained. */
void coverage_update(struct trace_coverage *coverage, struct pool *pool, const struct trace *trace);

/* Its keys are the names, each once however many chunks declare it. */
const struct map *subtrace_events(struct subtrace *subtrace, const struct trace *trace);

enum share {
	SHARE_NONE,
	SHARE_FILTERED,
	SHARE_ALL,
};

/* How many of an event's hits were recorded. @filter, unless NULL, gets one that kept some out. */
enum share period_share(const struct period *period, const char *event, const char **filter);

static inline bool period_is_pause(const struct period *period)
{
	return !json_array_size(period->rules);
}

/* Any rule's, or NULL. */
const char *coverage_any_filter(const struct trace_coverage *coverage);

/* A quick look, which may miss that it does. */
bool period_takes_everything(const struct period *period);

#endif
