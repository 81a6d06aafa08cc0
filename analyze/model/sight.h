/* SPDX-License-Identifier: MIT */
/*
 * Whether the trace can be believed about what did not happen. Whoever pairs two events, or counts
 * on one not having come, keeps a sight of the events concerned and asks whether it has been clear
 * since. Losses, gaps, damage, pauses and changes of rules all block it, each from its true
 * beginning and on its own CPU. The analysis owns the sights.
 */
#ifndef WISP_ANALYZE_MODEL_SIGHT_H
#define WISP_ANALYZE_MODEL_SIGHT_H

#include "analyze/model/coverage.h"
#include "analyze/model/thread.h"

enum sight_need {
	SIGHT_PAIRS,   /* a filter picks some, and those that it picks still match */
	SIGHT_MACHINE, /* the same, but they come in any thread, so a tracker blocks it throughout
			*/
	SIGHT_EVERY,   /* every hit counts, so a filter or a disabled event blocks it throughout */
};

/* When each was last blocked until. */
struct blindness {
	u64 anywhere;
	u64 everywhere;
	VECTOR(u64) cpus;
};

struct sight {
	u64 blocked_until; /* on any host */
	VECTOR(struct blindness) hosts;
	const char *events; /* for names_match() */
	enum sight_need need;
	struct map concerns; /* whether a stream has any of them */
	struct map shares;   /* how each sub-trace records them at present */

	/* Optional: it hears of each hole before any later event. @cpu may be ALL_CPUS. */
	void (*on_hole)(void *state, struct host *host, u32 cpu, u64 begin);
	void *state;
};

struct sights {
	u64 next; /* when the first of `pending` begins */
	VECTOR(struct sight *) all;
	VECTOR(struct obstacle) pending; /* a heap */
	struct coverage coverage;
	VECTOR(struct hole) unstored; /* the first in the span that are neither losses nor damage */
};

/* Before the first event. */
struct sight *sight_new(struct analysis *analysis, const char *events, enum sight_need need);

u64 sight_clear_on_cpu_since(const struct sight *sight, const struct host *host, u32 cpu);
bool sight_saw_host_slowly(const struct sight *sight, const struct host *host, u64 since);
bool sight_saw_thread_slowly(const struct sight *sight, const struct thread *thread, u64 since);

/* Each says whether the trace has all such events from @since until the present one. */
static inline bool sight_saw_all(const struct sight *sight, u64 since)
{
	return sight->blocked_until <= since;
}

static inline bool sight_saw_host(const struct sight *sight, const struct host *host, u64 since)
{
	return likely(sight_saw_all(sight, since)) || sight_saw_host_slowly(sight, host, since);
}

static inline bool sight_saw_cpu(const struct sight *sight, const struct host *host, u32 cpu,
				 u64 since)
{
	return likely(sight_saw_all(sight, since)) ||
	       sight_clear_on_cpu_since(sight, host, cpu) <= since;
}

static inline bool sight_saw_thread(const struct sight *sight, const struct thread *thread,
				    u64 since)
{
	return likely(sight_saw_all(sight, since)) || sight_saw_thread_slowly(sight, thread, since);
}

/* Whether the trace would have @event if it had come, though it may declare none. */
bool sights_cover(const struct analysis *analysis, const char *event);

/* For the analysis: takes in new sub-traces; and has all that begins before @time take effect. */
void sights_update(struct analysis *analysis);
void sights_advance(struct analysis *analysis, u64 time);

#endif
