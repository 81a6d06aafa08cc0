// SPDX-License-Identifier: MIT
#include "analyze/model/locks.h"

#include "common/base/units.h"

#define RELEASE_LAG (10 * MILLISECOND) /* a release is recorded before it takes effect */
#define HOLDS_KEPT (1 << 17)	       /* at least; and up to twice as many */

enum {
	LOCK,
	WAITED,
	STATUS,
	CALLER,
	KERNEL_LOCK,
};

#define LOCK_FIELDS "lock|mutex|lock_addr", "waited_ns", "status", "caller", "lock_addr"

/* The state of one thread with one lock. */
struct lock_holder {
	struct lock *lock;
	struct thread *thread;
	u64 since;
	u64 displaced; /* when another thread took the lock with no release seen; or 0 */
	u64 released;
	u32 depth;
	u32 open_index; /* in `open` */
	struct hold_site *site;
};

static bool is_in_kernel(const struct hit *hit)
{
	return hit->fields[KERNEL_LOCK];
}

/* A program's locks last until its next exec. Kernel locks belong to their host. */
static struct lock *find_lock(struct locks *locks, const struct hit *hit, u64 address, u32 execs)
{
	u64 key[] = { execs == NO_ID ? (uintptr_t)hit->host : (uintptr_t)hit->thread->process,
		      execs, address };
	struct lock *lock = pool_map_get(hit->pool, &locks->locks, key, struct lock);

	if (!lock->user) {
		lock->address = address;
		lock->execs = execs;
		lock->user = hit->thread;
		if (execs != NO_ID)
			lock->name =
				symbols_object_name(hit->analysis->symbols, hit->thread, address);
	}
	return lock;
}

/* Caches the latest lock, since most releases directly follow their acquisition. */
static inline struct lock *lock_of(struct locks *locks, const struct hit *hit)
{
	u32 execs = is_in_kernel(hit) ? NO_ID : hit->thread->process->execs;
	u64 address = hit_integer(hit, LOCK);
	struct lock *lock = locks->latest;

	if (!lock || lock->address != address || lock->user != hit->thread || lock->execs != execs)
		lock = locks->latest = find_lock(locks, hit, address, execs);
	lock->in_scope |= hit->in_scope;
	if (hit->in_scope)
		lock->user = hit->thread;
	return lock;
}

static struct lock_holder *holder_of(struct locks *locks, struct lock *lock, struct thread *thread)
{
	const void *pair[] = { lock, thread };
	struct lock_holder *holder = lock->owner ?: lock->releaser;

	if (holder && holder->thread == thread)
		return holder;
	holder = pool_map_get(&locks->analysis->pool, &locks->holders, pair, struct lock_holder);
	holder->lock = lock;
	holder->thread = thread;
	return holder;
}

static void clear_hold(struct locks *locks, struct lock_holder *holder)
{
	struct lock_holder *last = locks->open.items[--locks->open.count];

	locks->open.items[last->open_index = holder->open_index] = last;
	holder->depth = 0;
	if (holder->lock->owner == holder)
		holder->lock->owner = NULL;
}

static bool is_hole_free(const struct locks *locks, const struct lock_holder *holder)
{
	return no_hole_for_thread(locks->holding, holder->thread, holder->since);
}

static void match_waits(struct locks *locks)
{
	size_t finished = locks->holds.count;

	vector_for_each(each, &locks->open) {
		struct lock_holder *holder = *each;

		if (holder->lock->batch > locks->batch && locks->has_releases &&
		    is_hole_free(locks, holder))
			*vector_add(&locks->holds) =
				(struct lock_interval){ holder->since, ~0ULL, holder->lock,
							holder->site };
	}
	blame_waits(locks);
	locks->holds.count = finished;
	locks->waits.count = 0;
	locks->batch++;
}

/* Kernel symbols come at the end of a trace, and in a snapshot so may a program's mappings. */
void locks_catch_up(struct locks *locks)
{
	struct symbol_table *symbols = locks->analysis->symbols;

	match_waits(locks);
	map_for_each(struct lock, lock, &locks->locks) {
		if (lock->execs == NO_ID) {
			lock->name = symbols_kernel_name(symbols, lock->user->host->index,
							 lock->address);
			lock->name = string_after(lock->name, "0x") ? NULL : lock->name;
		} else if (!lock->name && lock->execs == lock->user->process->execs) {
			lock->name = symbols_object_name(symbols, lock->user, lock->address);
		}
	}
	map_for_each(struct hold_site, site, &locks->sites)
		if (site->caller && site->lock->execs == site->thread->process->execs &&
		    !stack_is_named(site->stack))
			site->stack = stack_of_caller(locks->analysis, site->thread, site->caller);
}

/* Drops the older half of the log, except holds over four times the mean: at most a quarter. */
static void forget_holds(struct locks *locks)
{
	struct lock_interval *holds;
	size_t kept = 0;
	u64 mean = 0;

	match_waits(locks);
	holds = locks->holds.items;
	for (size_t i = 0; i < HOLDS_KEPT; i++)
		mean += elapsed(holds[i].begin, holds[i].end);
	mean = mean / HOLDS_KEPT + 1;
	locks->forgotten_until = holds[HOLDS_KEPT - 1].end;
	for (size_t i = 0; i < locks->holds.count; i++)
		if (i >= HOLDS_KEPT || elapsed(holds[i].begin, holds[i].end) / 4 >= mean)
			holds[kept++] = holds[i];
	locks->holds.count = min(kept, (size_t)HOLDS_KEPT * 3 / 2);
}

static struct hold_site *hold_site_of(struct locks *locks, struct lock_holder *holder,
				      const struct stack *stack, u64 caller)
{
	u64 key[] = { (uintptr_t)holder, (uintptr_t)stack, caller };
	struct hold_site *site =
		pool_map_get(&locks->analysis->pool, &locks->sites, key, struct hold_site);

	if (!site->lock)
		*site = (struct hold_site){
			.lock = holder->lock,
			.thread = holder->thread,
			.stack = caller ? stack_of_caller(locks->analysis, holder->thread, caller) :
					  stack,
			.caller = caller,
		};
	return site;
}

static void log_hold(struct locks *locks, struct hold_site *site, u64 begin, u64 end)
{
	*vector_add(&locks->holds) = (struct lock_interval){ begin, end, site->lock, site };
	if (locks->holds.count == 2 * HOLDS_KEPT)
		forget_holds(locks);
}

static void end_hold(struct locks *locks, struct lock_holder *holder, u64 end)
{
	const struct scope *scope = &locks->analysis->scope;
	u64 held = elapsed_in(scope, holder->since, end);
	struct lock *lock = holder->lock;

	if (!is_hole_free(locks, holder))
		return;
	log_hold(locks, holder->site, holder->since, end);
	lock->has_holds = true;
	if (!span_meets(scope, holder->since, end) || !scope_has_thread(scope, holder->thread))
		return;
	holder->site->held += held;
	holder->site->holds += span_has(scope, end);
	lock->held += held;
	lock->longest_hold = max(lock->longest_hold, elapsed(holder->since, end));
	lock->in_scope = true;
}

/* For a release without an acquisition, which came before the trace or in a hole. */
static void end_unseen_hold(struct locks *locks, struct lock_holder *holder, const struct hit *hit,
			    u64 last_release)
{
	bool may_be_shared = strstr(hit->event->class->name, "rwlock");
	u64 since =
		max(locks->holding->last_hole_end, may_be_shared ? holder->released : last_release);

	holder->lock->has_readers |= may_be_shared;
	if (since < hit->time)
		log_hold(locks, hold_site_of(locks, holder, NULL, 0), since, hit->time);
}

static void on_release(void *state, const struct hit *hit)
{
	struct locks *locks = state;
	struct lock *lock = lock_of(locks, hit);
	struct lock_holder *holder = holder_of(locks, lock, hit->thread);
	u64 previous = lock->released;

	locks->has_releases = true;
	lock->releaser = holder;
	lock->released = hit->time;
	/* Two CPUs' events may swap by a few nanoseconds. */
	if (holder->displaced) {
		end_hold(locks, holder, holder->displaced);
		holder->displaced = 0;
		return;
	}
	/* A mutex that is used as a semaphore is released by another thread. */
	if (!holder->depth && lock->owner && is_hole_free(locks, lock->owner))
		holder = lock->owner;
	if (holder->depth > 1 && is_hole_free(locks, holder)) {
		holder->depth--;
		return;
	}
	if (holder->depth && is_hole_free(locks, holder))
		end_hold(locks, holder, hit->time);
	else
		end_unseen_hold(locks, holder, hit, previous);
	if (holder->depth)
		clear_hold(locks, holder);
	holder->released = hit->time;
}

static void find_hold_site(struct locks *locks, struct lock_holder *holder, const struct hit *hit)
{
	const struct stack *stack = stack_of(hit->analysis, hit->event, hit->thread);
	u64 caller = stack ? 0 : hit_integer(hit, CALLER);
	const struct hold_site *last = holder->site;

	if (!last || caller != last->caller || (!caller && stack != last->stack))
		holder->site = hold_site_of(locks, holder, stack, caller);
}

static void hold(struct locks *locks, struct lock *lock, const struct hit *hit, bool is_shared)
{
	struct lock_holder *holder = holder_of(locks, lock, hit->thread);

	/* The previous owner has died, or its release has not been seen yet. */
	if (lock->owner && lock->owner != holder) {
		lock->owner->displaced = hit->time;
		clear_hold(locks, lock->owner);
	}
	if (holder->depth && !is_hole_free(locks, holder))
		clear_hold(locks, holder);
	if (holder->depth++)
		return;
	holder->since = hit->time;
	holder->displaced = 0;
	holder->open_index = locks->open.count;
	*vector_add(&locks->open) = holder;
	lock->has_readers |= is_shared;
	lock->owner = is_shared ? NULL : holder;
	find_hold_site(locks, holder, hit);
}

/* Each CPU has its own idle task, all with tid 0. */
static u64 *request_of(struct locks *locks, const struct hit *hit)
{
	u64 key[] = { (uintptr_t)hit->thread, hit->thread->tid ? 0 : hit->event->cpu,
		      hit_integer(hit, LOCK) };

	return pool_map_get(hit->pool, &locks->requests, key, u64);
}

/* A kernel mutex reports contention twice: before it spins, and before it sleeps. */
static void on_request(void *state, const struct hit *hit)
{
	struct locks *locks = state;
	u64 *since = request_of(locks, hit);

	if (!*since || !is_in_kernel(hit) ||
	    !no_hole_for_thread(locks->requesting, hit->thread, *since))
		*since = hit->time;
}

static u64 time_waited(struct locks *locks, const struct hit *hit)
{
	u64 *request, since;

	if (hit->fields[WAITED])
		return min(hit_integer(hit, WAITED), hit->time);
	request = request_of(locks, hit);
	since = *request;
	map_remove(&locks->requests, request);
	if (!since)
		return 0;
	if (no_hole_for_thread(locks->requesting, hit->thread, since))
		return elapsed(since, hit->time);
	locks->untimed += hit->in_scope;
	return 0;
}

static void count_wait(struct locks *locks, struct lock *lock, const struct hit *hit, u64 waited)
{
	const struct scope *scope = &hit->analysis->scope;
	u64 begin = hit->time - waited, inside = elapsed_in(scope, begin, hit->time);
	bool is_seen = no_hole_on_host(locks->holding, hit->host, begin);
	struct lock_wait *worst;

	locks->on_wait(locks->state, begin, hit->time);
	lock->has_unseen_holders |= is_seen && hit->fields[WAITED] && !lock->owner &&
				    !lock->has_readers && lock->released + RELEASE_LAG < begin;
	if (!span_meets(scope, begin, hit->time))
		return;
	lock->in_scope = true;
	lock->waited += inside;
	lock->longest_wait = max(lock->longest_wait, waited);
	if ((worst = worst_add(locks->worst, waited)))
		*worst = (struct lock_wait){ waited, begin, hit->thread, lock, NULL, !is_seen };
	if (!is_seen) {
		lock->unexplained += inside;
		return;
	}
	lock->batch = locks->batch + 1;
	*pool_vector_add(hit->pool, &locks->waits) =
		(struct lock_interval){ max(begin, scope->begin), min(hit->time, scope->end),
					lock };
	if (locks->waits.count == HOLDS_KEPT)
		match_waits(locks);
}

/* wisp's helper reads the clock only for a lock that is busy. LTTng's times every call. */
static bool is_contended(const struct lock *lock, const struct hit *hit, u64 waited)
{
	if (hit->fields[WAITED])
		return waited;
	return is_in_kernel(hit) || (lock->releaser && lock->releaser->thread != hit->thread &&
				     elapsed(lock->released, hit->time) <= waited);
}

static void on_acquisition(void *locks, const struct hit *hit)
{
	struct lock *lock = lock_of(locks, hit);
	u64 waited = time_waited(locks, hit), status = hit_integer(hit, STATUS);

	if (waited && hit->selected)
		count_wait(locks, lock, hit, waited);
	if (status && status != EOWNERDEAD)
		return;
	lock->acquisitions += hit->in_scope;
	lock->contended += hit->in_scope && is_contended(lock, hit, waited);
	if (!*hit->class_data)
		*hit->class_data = strstr(hit->event->class->name, "rdlock") ? "shared" : "";
	if (!is_in_kernel(hit))
		hold(locks, lock, hit, *(const char *)*hit->class_data);
}

/* Returning from a condition wait takes the mutex, but the wait is not contention. */
static void on_condition(void *locks, const struct hit *hit)
{
	struct lock *lock = lock_of(locks, hit);

	lock->acquisitions += hit->in_scope;
	hold(locks, lock, hit, false);
}

void locks_listen(struct locks *locks, struct analysis *analysis)
{
	locks->analysis = analysis;
	pool_own(&analysis->pool, &locks->open);
	pool_own(&analysis->pool, &locks->holds);
	locks->holding = hole_index_new(analysis, "!pthread:mapping *pthread:*", NEED_EVERY_HIT);
	locks->requesting =
		hole_index_new(analysis, "lttng_ust_pthread:* *contention_*", NEED_PAIRS);
	analysis_listen(analysis, locks,
			HANDLE_ALL("lttng_ust_pthread:*_lock_req *contention_begin", on_request,
				   LOCK_FIELDS),
			HANDLE_ALL(ACQUISITIONS, on_acquisition, LOCK_FIELDS),
			HANDLE_ALL("pthread:cond_wait", on_condition, LOCK_FIELDS),
			HANDLE_ALL("*pthread:*_unlock", on_release, LOCK_FIELDS));
}
