// SPDX-License-Identifier: MIT
/* Wait and hold time for each lock, and who held it while others waited. */
#include "analyze/model/stack.h"
#include "analyze/report.h"
#include "analyze/tally/latencies.h"

#define ACQUISITIONS                                                                               \
	"pthread:{mutex_lock,rwlock_rdlock,rwlock_wrlock} lttng_ust_pthread:*_{lock_acq,trylock} " \
	"*contention_end"

enum {
	LOCK,
	WAITED,
	STATUS,
};

#define LOCK_FIELDS                                           \
	{                                                     \
		"lock|mutex|lock_addr", "waited_ns", "status" \
	}

struct lock {
	u64 waited;
	u64 longest_wait;
	u64 held;
	u64 longest_hold;
	u64 acquisitions;
	u64 contended;
	u64 address;
	const struct thread *user;
	struct holder *releaser; /* the latest */
	u64 released;
	struct holder *worst_holder;
	bool wanted; /* it was used or held in the scope */
};

/* One thread's dealings with one lock. */
struct holder {
	u64 caused; /* the waits that ended when it let go */
	u64 held;
	u64 since;
	u32 depth;
	const struct thread *thread;
	const struct stack *stack; /* with which it last took the lock */
	struct lock *lock;
};

struct wait {
	u64 duration;
	u64 begin;
	const struct holder *waiter;
	const struct thread *holder;
};

struct locks {
	struct inquiry inquiry;
	struct map locks;
	struct map holders;
	struct map requests; /* when each thread began to wait, for events that do not say */
	struct histogram waits;
	struct heat_map heat;
	struct wait worst[WORST_CASES];
};

static const struct table lock_table = {
	"locks",
	"Locks",
	COLUMNS(PROCESS_COLUMNS, { "lock", "LOCK", CELL_ADDRESS },
		{ "acquisitions", "TAKEN", CELL_COUNT }, { "contended", "CONTENDED", CELL_COUNT },
		{ "wait_ns", "WAITED", CELL_DURATION }, { "max_wait_ns", "MAX", CELL_DURATION },
		{ "hold_ns", "HELD", CELL_DURATION }, { "max_hold_ns", "MAX", CELL_DURATION },
		{ "holder_tid", "TID", CELL_ID }, { "holder", "MAIN HOLDER", CELL_TEXT },
		{ "stack", "WHICH TOOK IT AT", CELL_LINES }),
	.ranked = true,
	.sparse = true,
};

static const struct table worst_table = {
	"worst",
	"Longest waits",
	COLUMNS({ "time", "TIME", CELL_TIME }, THREAD_COLUMNS,
		{ "duration_ns", "WAITED", CELL_DURATION }, { "lock", "LOCK", CELL_ADDRESS },
		{ "holder_tid", "TID", CELL_ID }, { "holder", "HOLDER", CELL_TEXT }),
};

static bool is_in_kernel(const struct hit *hit)
{
	return !strchr(hit->event->class->name, ':');
}

/* The kernel's locks belong to no process. */
static struct holder *holder_of(struct locks *locks, const struct hit *hit)
{
	u64 key[] = { is_in_kernel(hit) ? 0 : thread_process(hit->thread), hit_integer(hit, LOCK) };
	struct lock *lock = map_get(&locks->locks, key, struct lock);
	const void *pair[] = { lock, hit->thread };
	struct holder *holder = map_get(&locks->holders, pair, struct holder);

	lock->address = key[1];
	lock->wanted |= hit->wanted;
	if (hit->wanted || !lock->user)
		lock->user = hit->thread;
	holder->lock = lock;
	holder->thread = hit->thread;
	return holder;
}

/* The holder that others waited for most; failing that, the one that held it longest. */
static void rank_holder(struct holder *holder)
{
	const struct holder *worst = holder->lock->worst_holder;

	if (!worst || holder->caused > worst->caused ||
	    (!worst->caused && holder->held > worst->held))
		holder->lock->worst_holder = holder;
}

static void count_wait(struct locks *locks, const struct hit *hit, struct holder *waiter,
		       u64 waited)
{
	struct lock *lock = waiter->lock;
	struct holder *cause = lock->releaser;
	struct wait *worst;

	if (cause == waiter || elapsed(lock->released, hit->time) > waited)
		cause = NULL;
	lock->waited += waited;
	lock->longest_wait = max(lock->longest_wait, waited);
	lock->contended += cause || is_in_kernel(hit);
	if (cause) {
		cause->caused += waited;
		rank_holder(cause);
	}
	if (!waited)
		return;
	histogram_add(&locks->waits, waited);
	heat_map_add(&locks->heat, hit->time, waited);
	if ((worst = worst_add(locks->worst, waited)))
		*worst = (struct wait){ waited, hit->time - waited, waiter,
					cause ? cause->thread : NULL };
}

static void take_request(void *state, const struct hit *hit)
{
	struct locks *locks = state;
	u64 *since = map_get(&locks->requests, hit->thread, u64);

	/* A mutex of the kernel says so twice: before it spins, and before it sleeps. */
	*since = *since ?: hit->time;
}

static u64 time_waited(struct locks *locks, const struct hit *hit)
{
	u64 *since = hit->fields[WAITED] ? NULL : map_look(&locks->requests, hit->thread);
	u64 waited = since && *since ? elapsed(*since, hit->time) : hit_integer(hit, WAITED);

	if (since)
		*since = 0;
	return waited;
}

static void hold(struct holder *holder, const struct hit *hit)
{
	holder->lock->acquisitions += hit->wanted;
	if (holder->depth++)
		return;
	holder->since = hit->time;
	if (hit->time <= hit->analysis->scope.end)
		holder->stack = stack_of(hit->analysis, hit->event, hit->thread);
}

static void take_acquisition(void *locks, const struct hit *hit)
{
	struct holder *holder = holder_of(locks, hit);
	u64 waited = time_waited(locks, hit);

	if (hit->wanted)
		count_wait(locks, hit, holder, waited);
	if (!hit_integer(hit, STATUS) || hit_integer(hit, STATUS) == EOWNERDEAD)
		hold(holder, hit);
}

/* Waiting for a condition is not waiting for its mutex. */
static void take_condition(void *locks, const struct hit *hit)
{
	hold(holder_of(locks, hit), hit);
}

static void take_release(void *locks, const struct hit *hit)
{
	struct holder *holder = holder_of(locks, hit);
	const struct scope *scope = &hit->analysis->scope;
	u64 held = elapsed_in(scope, holder->since, hit->time);
	struct lock *lock = holder->lock;

	lock->releaser = holder;
	lock->released = hit->time;
	if (!holder->depth || --holder->depth || !scope_has_thread(scope, hit->thread) ||
	    !(held || hit->wanted))
		return;
	lock->wanted = true;
	holder->held += held;
	lock->held += held;
	lock->longest_hold = max(lock->longest_hold, held);
	rank_holder(holder);
}

static void say_lock(struct locks *locks, struct answer *answer, const struct lock *lock)
{
	const struct holder *holder = lock->worst_holder;
	autotext struct text stack = {};

	if (holder && answer_wants_row(answer))
		stack_write(locks->inquiry.analysis, holder->stack, &stack);
	answer_row(answer, PROCESS_CELLS(thread_leader(locks->inquiry.analysis, lock->user)),
		   { lock->address }, { lock->acquisitions }, { lock->contended }, { lock->waited },
		   { lock->longest_wait }, { holder ? lock->held : NO_NUMBER },
		   { holder ? lock->longest_hold : NO_NUMBER },
		   { holder ? holder->thread->tid : NO_NUMBER },
		   { .text = holder ? holder->thread->name : NULL }, { .text = stack.bytes });
}

static void conclude(void *state, struct answer *answer)
{
	struct locks *locks = state;
	autofree struct lock **ranked = map_ranked(&locks->locks, struct lock, waited);

	if (locks->waits.sum)
		answer_finding(answer, "Threads waited %s for locks; %s of it was for 0x%llx.",
			       show_duration(locks->waits.sum).text,
			       show_duration(ranked[0]->waited).text, ranked[0]->address);
	else if (locks->locks.count)
		answer_finding(answer, "No thread waited for a lock.");
	answer_table(answer, &lock_table);
	for (struct lock **lock = ranked; *lock; lock++)
		if ((*lock)->wanted)
			say_lock(locks, answer, *lock);
	answer_table(answer, &worst_table);
	for (const struct wait *wait = locks->worst;
	     wait < locks->worst + WORST_CASES && wait->duration; wait++)
		answer_row(answer, { wait->begin }, THREAD_CELLS(wait->waiter->thread),
			   { wait->duration }, { wait->waiter->lock->address },
			   { wait->holder ? wait->holder->tid : NO_NUMBER },
			   { .text = wait->holder ? wait->holder->name : NULL });
	answer_histogram(answer, "latency", "Waits", CELL_DURATION, &locks->waits);
	answer_heat_map(answer, "Waits for locks", &locks->heat);
}

static void stop(void *state)
{
	struct locks *locks = state;

	map_free(&locks->locks);
	map_free(&locks->holders);
	map_free(&locks->requests);
	histogram_free(&locks->waits);
}

TABLE_ROW(report, locks) = {
	.name = "locks",
	.summary = "Wait and hold time for each lock, and its holder.",
	.record = WORDS("--with", "locks", "--context", "procname"),
	.needs = { "pthread:mutex_lock " ACQUISITIONS },
	.proviso = "of a dynamically linked program that takes pthread locks",
	.picture = PICTURE_HEAT_MAP,
	.size = sizeof(struct locks),
	.handlers = HANDLERS(
		{ "lttng_ust_pthread:*_lock_req *contention_begin", take_request, {}, true },
		{ ACQUISITIONS, take_acquisition, LOCK_FIELDS, true },
		{ "pthread:cond_wait", take_condition, LOCK_FIELDS, true },
		{ "*pthread:*_unlock", take_release, LOCK_FIELDS, true }),
	.conclude = conclude,
	.stop = stop,
};
