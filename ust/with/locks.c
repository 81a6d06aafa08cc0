// SPDX-License-Identifier: MIT
/*
 * `wisp record --with locks`: wraps the mutexes, rwlocks and condition waits of
 * pthread and C11. A lock is recorded after it is taken and before it is given back, so that it
 * never seems to have two holders. Each is tried first, and the clock is read only if that finds it
 * busy.
 */
#include <pthread.h>
#include <threads.h>

#include <wisp/probe.h>

#include "core/cycles.h"
#include "core/ring.h"
#include "ust/with/loaded/mappings.h"
#include "ust/with/next.h"

/* A status other than 0 and EOWNERDEAD means that the lock was not taken. */
WISP_EVENT(pthread, mutex_lock, (ptr, lock), (u64, waited_ns), (s32, status), (ptr, caller));
WISP_EVENT(pthread, rwlock_rdlock, (ptr, lock), (u64, waited_ns), (s32, status), (ptr, caller));
WISP_EVENT(pthread, rwlock_wrlock, (ptr, lock), (u64, waited_ns), (s32, status), (ptr, caller));
WISP_EVENT(pthread, mutex_unlock, (ptr, lock));
WISP_EVENT(pthread, rwlock_unlock, (ptr, lock));
/* The mutex is held again, whatever the status. */
WISP_EVENT(pthread, cond_wait, (ptr, cond), (ptr, lock), (u64, waited_ns), (s32, status),
	   (ptr, caller));
/* An empty path means that no file is there any more. */
WISP_EVENT(pthread, mapping, (x64, start), (u64, size), (x64, address), (str, path),
	   (str, build_id));

#define GLIBC_MUTEX_ROBUST 16
#define RENEWAL_LOCKS 16384
#define BATCH_LOCKS 64

/* Only for an exported function, and for what is always inlined into one. */
#define CALLER __builtin_return_address(0)

void helper_record_mapping(const struct loaded_segment *mapping)
{
	wisp_trace(pthread, mapping, mapping->start, mapping->size, mapping->address, mapping->path,
		   mapping->build_id);
}

void helper_record_unmapping(uintptr_t start, size_t size)
{
	wisp_trace(pthread, mapping, start, size, 0, "", "");
}

/*
 * A flight recorder overwrites the mappings, and a rotation leaves them behind, so they are
 * repeated. Threads count a batch ahead, which keeps the shared count off their fast path.
 */
static __always_inline void count_towards_renewal(void)
{
	static __thread u32 own __attribute__((tls_model("initial-exec")));
	static struct {
		u32 count;
	} __aligned(WISP_CACHE_LINE) all;

	if (unlikely(!(own++ % BATCH_LOCKS)) &&
	    !(__atomic_add_fetch(&all.count, BATCH_LOCKS, __ATOMIC_RELAXED) % RENEWAL_LOCKS))
		mappings_renew();
}

/* Where it can, this comes before the lock is taken, so that nobody waits for it. */
static __always_inline void locate(const void *lock)
{
	if (!wisp_enabled(pthread, mapping))
		return;
	count_towards_renewal();
	mappings_cover(MAPPINGS_EVENT(pthread), CALLER, lock);
}

/*
 * glibc's trylock leaves an unrecoverable mutex held, so a robust one is given a deadline that has
 * passed instead. In musl, the place of `__kind` is unused and 0.
 */
static int take_mutex_if_free(pthread_mutex_t *mutex)
{
	int status;

	if (!(READ_ONCE(mutex->__data.__kind) & GLIBC_MUTEX_ROBUST))
		return NEXT(pthread_mutex_trylock)(mutex);
	status = NEXT(pthread_mutex_timedlock)(mutex, &(struct timespec){});
	return status == ETIMEDOUT ? EBUSY : status;
}

static int status_of_c11(int result)
{
	return result == thrd_success  ? 0 :
	       result == thrd_busy     ? EBUSY :
	       result == thrd_timedout ? ETIMEDOUT :
					 EINVAL;
}

#define STATUS(lock, result) _Generic(lock, mtx_t * : status_of_c11(result), default : result)

#define TAKE_IF_FREE(try, lock) \
	_Generic(lock, pthread_mutex_t * : take_mutex_if_free, default : NEXT(try))(lock)

#define TRY(event, try, lock)                                                      \
	({                                                                         \
		int result;                                                        \
                                                                                   \
		locate(lock);                                                      \
		result = NEXT(try)(lock);                                          \
		wisp_trace(pthread, event, lock, 0, STATUS(lock, result), CALLER); \
		result;                                                            \
	})

#define TAKE(event, try, wait, lock, ...)                                               \
	({                                                                              \
		uint64_t waited = 0;                                                    \
		int result;                                                             \
                                                                                        \
		locate(lock);                                                           \
		result = TAKE_IF_FREE(try, lock);                                       \
		if (STATUS(lock, result) == EBUSY) {                                    \
			waited -= wisp_monotonic();                                     \
			result = NEXT(wait)(lock, ##__VA_ARGS__);                       \
			waited += wisp_monotonic();                                     \
		}                                                                       \
		wisp_trace(pthread, event, lock, waited, STATUS(lock, result), CALLER); \
		result;                                                                 \
	})

#define AWAIT(wait, condition, lock, ...)                                                     \
	({                                                                                    \
		uint64_t waited = -wisp_monotonic();                                          \
		int result;                                                                   \
                                                                                              \
		wisp_trace(pthread, mutex_unlock, lock);                                      \
		result = NEXT(wait)(condition, lock, ##__VA_ARGS__);                          \
		waited += wisp_monotonic();                                                   \
		locate(lock);                                                                 \
		wisp_trace(pthread, cond_wait, condition, lock, waited, STATUS(lock, result), \
			   CALLER);                                                           \
		result;                                                                       \
	})

/* The four functions that take each kind of lock. */
#define LOCK_FUNCTIONS(event, type, plain, try, timed, clocked)                       \
	EXPORT int plain(type *lock)                                                  \
	{                                                                             \
		return TAKE(event, try, plain, lock);                                 \
	}                                                                             \
	EXPORT int try(type *lock)                                                    \
	{                                                                             \
		return TRY(event, try, lock);                                         \
	}                                                                             \
	EXPORT int timed(type *lock, const struct timespec *until)                    \
	{                                                                             \
		return TAKE(event, try, timed, lock, until);                          \
	}                                                                             \
	EXPORT int clocked(type *lock, clockid_t clock, const struct timespec *until) \
	{                                                                             \
		return TAKE(event, try, clocked, lock, clock, until);                 \
	}

LOCK_FUNCTIONS(mutex_lock, pthread_mutex_t, pthread_mutex_lock, pthread_mutex_trylock,
	       pthread_mutex_timedlock, pthread_mutex_clocklock)
LOCK_FUNCTIONS(rwlock_rdlock, pthread_rwlock_t, pthread_rwlock_rdlock, pthread_rwlock_tryrdlock,
	       pthread_rwlock_timedrdlock, pthread_rwlock_clockrdlock)
LOCK_FUNCTIONS(rwlock_wrlock, pthread_rwlock_t, pthread_rwlock_wrlock, pthread_rwlock_trywrlock,
	       pthread_rwlock_timedwrlock, pthread_rwlock_clockwrlock)

EXPORT int pthread_mutex_unlock(pthread_mutex_t *lock)
{
	wisp_trace(pthread, mutex_unlock, lock);
	return NEXT(pthread_mutex_unlock)(lock);
}

EXPORT int pthread_rwlock_unlock(pthread_rwlock_t *lock)
{
	wisp_trace(pthread, rwlock_unlock, lock);
	return NEXT(pthread_rwlock_unlock)(lock);
}

EXPORT int pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *lock)
{
	return AWAIT(pthread_cond_wait, condition, lock);
}

EXPORT int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *lock,
				  const struct timespec *until)
{
	return AWAIT(pthread_cond_timedwait, condition, lock, until);
}

EXPORT int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *lock, clockid_t clock,
				  const struct timespec *until)
{
	return AWAIT(pthread_cond_clockwait, condition, lock, clock, until);
}

/* C11's objects are pthread's under other names, but libc does not reach them through the above. */
EXPORT int mtx_lock(mtx_t *lock)
{
	return TAKE(mutex_lock, mtx_trylock, mtx_lock, lock);
}

EXPORT int mtx_timedlock(mtx_t *lock, const struct timespec *until)
{
	return TAKE(mutex_lock, mtx_trylock, mtx_timedlock, lock, until);
}

EXPORT int mtx_trylock(mtx_t *lock)
{
	return TRY(mutex_lock, mtx_trylock, lock);
}

EXPORT int mtx_unlock(mtx_t *lock)
{
	wisp_trace(pthread, mutex_unlock, lock);
	return NEXT(mtx_unlock)(lock);
}

EXPORT int cnd_wait(cnd_t *condition, mtx_t *lock)
{
	return AWAIT(cnd_wait, condition, lock);
}

EXPORT int cnd_timedwait(cnd_t *condition, mtx_t *lock, const struct timespec *until)
{
	return AWAIT(cnd_timedwait, condition, lock, until);
}
