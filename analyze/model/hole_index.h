/* SPDX-License-Identifier: MIT */
/*
 * Whether the trace can be believed about what did not happen. Whoever pairs two events, or counts
 * on one not having come, keeps a sight of the events concerned and asks whether it has been clear
 * since. Losses, gaps, damage, pauses and changes of rules all block it, each from its true
 * beginning and on its own CPU. The analysis owns the sights.
 */
#ifndef WISP_ANALYZE_MODEL_HOLE_INDEX_H
#define WISP_ANALYZE_MODEL_HOLE_INDEX_H

#include "analyze/model/coverage.h"
#include "analyze/model/thread.h"

enum event_need {
	NEED_PAIRS,	  /* a filter picks some, and those that it picks still match */
	NEED_ALL_THREADS, /* the same, but they come in any thread, so a tracker blocks it
			   * throughout
			   */
	NEED_EVERY_HIT, /* every hit counts, so a filter or a disabled event blocks it throughout */
};

/* When each was last blocked until. */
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
	struct map affected; /* whether a stream has any of them */
	struct map shares;   /* how each sub-trace records them at present */

	/* Optional: it hears of each hole before any later event. @cpu may be ALL_CPUS. */
	void (*on_hole)(void *state, struct host *host, u32 cpu, u64 begin);
	void *state;
};

struct hole_queue {
	u64 next; /* when the first of `pending` begins */
	VECTOR(struct hole_index *) indexes;
	VECTOR(struct queued_hole) pending; /* a heap */
	struct trace_coverage coverage;
	VECTOR(struct trace_hole)
	unstored; /* the first in the span that are neither losses nor damage */
};

/* Before the first event. */
struct hole_index *hole_index_new(struct analysis *analysis, const char *events,
				  enum event_need need);

u64 last_hole_end_on_cpu(const struct hole_index *holes, const struct host *host, u32 cpu);
bool no_hole_on_host_slow(const struct hole_index *holes, const struct host *host, u64 since);
bool no_hole_for_thread_slow(const struct hole_index *holes, const struct thread *thread,
			     u64 since);

/* Each says whether the trace has all such events from @since until the present one. */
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

/* Whether the trace would have @event if it had come, though it may declare none. */
bool analysis_covers_event(const struct analysis *analysis, const char *event);

/* For the analysis: takes in new sub-traces; and has all that begins before @time take effect. */
void hole_queue_update(struct analysis *analysis);
void hole_queue_advance(struct analysis *analysis, u64 time);

#endif
