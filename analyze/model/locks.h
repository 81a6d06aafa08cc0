/* SPDX-License-Identifier: MIT */
/*
 * Who holds each lock, and who waits for it. Each moment of a wait is blamed on whoever held the
 * lock in that moment, and readers share it equally.
 *
 * A wait is recorded only when it is over, so holds are kept in a log, and waits are matched with
 * it in batches. The log is bounded: it forgets old holds, the short ones first.
 */
#ifndef WISP_ANALYZE_MODEL_LOCKS_H
#define WISP_ANALYZE_MODEL_LOCKS_H

#include "analyze/model/stack.h"
#include "analyze/stats/latencies.h"

#define ACQUISITIONS                                                                               \
	"pthread:{mutex_lock,rwlock_rdlock,rwlock_wrlock} lttng_ust_pthread:*_{lock_acq,trylock} " \
	"*contention_end"

/* How far blame.c has come along one lock's time. Zeroed between batches. */
struct sweep {
	const struct edge *next;
	const struct edge *end;
	u64 time;
	s64 waiters;
	s64 holders;
	long double sum;
};

/* Totals are cut to the span, and maxima are of what meets it. */
struct lock {
	u64 waited;
	u64 longest_wait;
	u64 unexplained; /* of `waited`: a hole may hide the holder */
	u64 held;
	u64 longest_hold;
	u64 acquisitions;
	u64 contended;
	u64 address;
	const char *name; /* or NULL */
	const struct thread *user;
	u32 execs;	/* of its process, when it was in use; NO_ID for the kernel's */
	bool in_scope;	/* it was used or held in the scope */
	bool has_holds; /* the trace shows one from its beginning to its end */
	bool has_readers;
	bool has_unseen_holders; /* a wait ended with no release, as where another process shares it
				  */

	struct lock_holder *owner; /* unless it is held for reading */
	struct lock_holder *releaser;
	u64 released;
	u64 batch; /* the latest in which it had a wait to match */
	struct sweep sweep;
};

/* One thread's holds of one lock from one place. */
struct hold_site {
	long double caused; /* the waiting that is blamed on it */
	u64 held;
	u64 holds;
	struct lock *lock;
	const struct thread *thread;
	const struct stack *stack; /* with which it took the lock; or NULL */
	u64 caller;		   /* which stands for that, in events without one */
};

struct lock_wait {
	u64 duration;
	u64 begin;
	const struct thread *thread;
	struct lock *lock;
	const struct hold_site *holder; /* for most of the time that it was held; NULL if unknown */
	bool is_matched;
};

struct lock_interval {
	u64 begin;
	u64 end;
	struct lock *lock;
	struct hold_site *site; /* NULL for a wait */
};

struct locks {
	/* For each wait that is timed, whatever the span. */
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
 * Whether one that @caused so much is the main holder, though nobody is seen to hold the lock for
 * the time @unheld. That is mostly the time that waiters take to wake.
 */
static inline bool lock_is_explained(const struct lock *lock, u64 caused, u64 unheld)
{
	return caused >= (lock->has_unseen_holders ? unheld : unheld / 10);
}

void locks_listen(struct locks *locks, struct analysis *analysis);
/* Before an answer: blames the waits so far, and names what it can. */
void locks_catch_up(struct locks *locks);

/* In blame.c. The log's open holds have an end of ~0ULL while it runs. */
void blame_waits(struct locks *locks);

#endif
