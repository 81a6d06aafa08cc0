/* SPDX-License-Identifier: MIT */
/*
 * Tracks who holds each lock and who waits for it. Each instant of a wait is blamed on the thread
 * that held the lock then, or equally on all readers. The analysis's pool owns the state.
 *
 * A wait is recorded only when it ends. So holds are kept in a log, and waits are matched against
 * it in batches (blame.c). The log is bounded: it drops old holds, the short ones first.
 */
#ifndef WISP_ANALYZE_MODEL_LOCKS_H
#define WISP_ANALYZE_MODEL_LOCKS_H

#include "analyze/model/stack.h"
#include "analyze/stats/latencies.h"

#define ACQUISITIONS                                                                               \
	"pthread:{mutex_lock,rwlock_rdlock,rwlock_wrlock} lttng_ust_pthread:*_{lock_acq,trylock} " \
	"*contention_end"

/* The position of blame.c's sweep for one lock. Zeroed between batches. */
struct sweep {
	const struct edge *next;
	const struct edge *end;
	u64 time;
	s64 waiters;
	s64 holders;
	long double sum;
};

/* Totals count only time inside the span. Maxima are of whole waits and holds that overlap it. */
struct lock {
	u64 waited;
	u64 longest_wait;
	u64 unexplained; /* the part of `waited` whose holder a hole may hide */
	u64 held;
	u64 longest_hold;
	u64 acquisitions;
	u64 contended;
	u64 address;
	const char *name; /* or NULL */
	const struct thread *user;
	u32 execs;	/* its process's `execs` at the time; NO_ID for a kernel lock */
	bool in_scope;	/* it was used or held in the scope */
	bool has_holds; /* the trace shows at least one complete hold */
	bool has_readers;
	bool has_unseen_holders; /* a wait ended without a release, as for a process-shared lock */

	struct lock_holder *owner; /* unless it is held for reading */
	struct lock_holder *releaser;
	u64 released;
	u64 batch; /* the latest batch in which it had a wait to match */
	struct sweep sweep;
};

/* Totals for one thread's holds of one lock from one call site. */
struct hold_site {
	long double caused; /* the wait time that is blamed on these holds */
	u64 held;
	u64 holds;
	struct lock *lock;
	const struct thread *thread;
	const struct stack *stack; /* with which it took the lock; or NULL */
	u64 caller;		   /* the return address, for events without a stack */
};

struct lock_wait {
	u64 duration;
	u64 begin;
	const struct thread *thread;
	struct lock *lock;
	const struct hold_site *holder; /* the main holder during the wait; NULL if unknown */
	bool is_matched;
};

struct lock_interval {
	u64 begin;
	u64 end;
	struct lock *lock;
	struct hold_site *site; /* NULL for a wait */
};

struct locks {
	/* Called for each timed wait, also outside the span. */
	void (*on_wait)(void *state, u64 begin, u64 end);
	void *state;
	struct map locks;
	struct map sites;
	struct lock_wait worst[WORST_CASES];
	u64 untimed; /* waits in the span whose beginning a hole may hide */

	struct analysis *analysis;
	struct hole_index *holding;
	struct hole_index *requesting;
	struct lock *latest;
	struct map holders;
	struct map requests; /* when each wait began, for events that do not say */
	VECTOR(struct lock_holder *) open;
	VECTOR(struct lock_interval) holds;
	VECTOR(struct lock_interval) waits;
	u64 batch;
	u64 forgotten_until;
	bool has_releases;
};

/*
 * Whether a holder that @caused this much waiting is the main one, although the lock had no known
 * holder for the time @unheld. That time is mostly the waiters' wake-up latency.
 */
static inline bool lock_is_explained(const struct lock *lock, u64 caused, u64 unheld)
{
	return caused >= (lock->has_unseen_holders ? unheld : unheld / 10);
}

void locks_listen(struct locks *locks, struct analysis *analysis);
/* Call before concluding. Blames the waits so far, and resolves the locks' names. */
void locks_catch_up(struct locks *locks);

/* In blame.c. While it runs, the log also has the open holds, with an end of ~0ULL. */
void blame_waits(struct locks *locks);

#endif
