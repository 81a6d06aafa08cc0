/* SPDX-License-Identifier: MIT */
/*
 * Answers whether events may be missing. Code that pairs two events, or relies on an event not
 * having happened, creates a hole index for those events. It then asks whether there has been a
 * hole since a given time. Losses, gaps, damage, pauses and rule changes are all holes, each with
 * its own start time and CPU. The analysis owns the indexes.
 */
#ifndef WISP_ANALYZE_MODEL_HOLE_INDEX_H
#define WISP_ANALYZE_MODEL_HOLE_INDEX_H

#include "analyze/model/coverage.h"
#include "analyze/model/thread.h"

enum event_need {
	NEED_PAIRS,	  /* a filter does no harm if it keeps both events of a pair */
	NEED_ALL_THREADS, /* the same, but a pair spans threads, so a tracker is a hole */
	NEED_EVERY_HIT,	  /* any filter or disabled event is a hole */
};

/* When the latest hole ended: on any CPU, on all CPUs at once, and on each CPU. */
struct host_holes {
	u64 anywhere;
	u64 everywhere;
	VECTOR(u64) cpus;
};

struct hole_index {
	u64 last_hole_end; /* on any host */
	VECTOR(struct host_holes) hosts;
	const char *events; /* for names_match() */
	enum event_need need;
	struct map affected; /* whether each stream class has any of the events */
	struct map shares;   /* how each sub-trace records the events at present */

	/* Optional. Called for each hole before any later event. @cpu may be ALL_CPUS. */
	void (*on_hole)(void *state, struct host *host, u32 cpu, u64 begin);
	void *state;
};

struct hole_queue {
	u64 next; /* when the first of `pending` begins */
	VECTOR(struct hole_index *) indexes;
	VECTOR(struct queued_hole) pending; /* a heap, by start time */
	struct trace_coverage coverage;
	VECTOR(struct trace_hole) unstored; /* the first HOLE_UNWRITTEN ones */
};

/* Call before the first event. */
struct hole_index *hole_index_new(struct analysis *analysis, const char *events,
				  enum event_need need);

u64 last_hole_end_on_cpu(const struct hole_index *holes, const struct host *host, u32 cpu);
bool no_hole_on_host_slow(const struct hole_index *holes, const struct host *host, u64 since);
bool no_hole_for_thread_slow(const struct hole_index *holes, const struct thread *thread,
			     u64 since);

/* Each returns whether the trace has all the index's events from @since to the current event. */
static inline bool no_hole_anywhere(const struct hole_index *holes, u64 since)
{
	return holes->last_hole_end <= since;
}

static inline bool no_hole_on_host(const struct hole_index *holes, const struct host *host,
				   u64 since)
{
	return likely(no_hole_anywhere(holes, since)) || no_hole_on_host_slow(holes, host, since);
}

static inline bool no_hole_on_cpu(const struct hole_index *holes, const struct host *host, u32 cpu,
				  u64 since)
{
	return likely(no_hole_anywhere(holes, since)) ||
	       last_hole_end_on_cpu(holes, host, cpu) <= since;
}

static inline bool no_hole_for_thread(const struct hole_index *holes, const struct thread *thread,
				      u64 since)
{
	return likely(no_hole_anywhere(holes, since)) ||
	       no_hole_for_thread_slow(holes, thread, since);
}

/* Whether @event would have been recorded, even if the trace does not declare it. */
bool analysis_covers_event(const struct analysis *analysis, const char *event);

/* For the analysis. The first queues new sub-traces' periods; the second applies what is due. */
void hole_queue_update(struct analysis *analysis);
void hole_queue_advance(struct analysis *analysis, u64 time);

#endif
