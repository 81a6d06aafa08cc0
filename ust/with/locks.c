// SPDX-License-Identifier: MIT
/*
 * `wisp record --with locks`: stands in front of the mutexes, rwlocks and condition waits of
 * pthread and C11. A lock is recorded after it is taken and before it is given back, so that it
 * never seems to have two holders. Each is tried first, and the clock is read only if that finds it
 * busy.
 */
#include <pthread.h>
#include <threads.h>
#include <time.h>

#include <wisp/probe.h>

#include "ust/with/next.h"

/* A status other than 0 and EOWNERDEAD means that the lock was not taken. */
WISP_EVENT(pthread, mutex_lock, (ptr, lock), (u64, waited_ns), (s32, status));
WISP_EVENT(pthread, rwlock_rdlock, (ptr, lock), (u64, waited_ns), (s32, status));
WISP_EVENT(pthread, rwlock_wrlock, (ptr, lock), (u64, waited_ns), (s32, status));
WISP_EVENT(pthread, mutex_unlock, (ptr, lock));
WISP_EVENT(pthread, rwlock_unlock, (ptr, lock));
/* The mutex is held again, whatever the status. */
WISP_EVENT(pthread, cond_wait, (ptr, cond), (ptr, lock), (u64, waited_ns), (s32, status));

#define GLIBC_MUTEX_ROBUST 16

static uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000ULL + time.tv_nsec;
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

#define TAKE_IF_FREE(try, lock) \
	_Generic(lock, pthread_mutex_t * : take_mutex_if_free, default : NEXT(try))(lock)

#define TRY(event, try, lock)                                \
	({                                                   \
		int status = NEXT(try)(lock);                \
                                                             \
		wisp_trace(pthread, event, lock, 0, status); \
		status;                                      \
	})

#define TAKE(event, try, wait, lock, ...)                         \
	({                                                        \
		int status = TAKE_IF_FREE(try, lock);             \
		uint64_t waited = 0;                              \
                                                                  \
		if (status == EBUSY) {                            \
			waited -= now();                          \
			status = NEXT(wait)(lock, ##__VA_ARGS__); \
			waited += now();                          \
		}                                                 \
		wisp_trace(pthread, event, lock, waited, status); \
		status;                                           \
	})

#define AWAIT(wait, condition, lock, ...)                                               \
	({                                                                              \
		uint64_t start = now();                                                 \
		int status;                                                             \
                                                                                        \
		wisp_trace(pthread, mutex_unlock, lock);                                \
		status = NEXT(wait)(condition, lock, ##__VA_ARGS__);                    \
		wisp_trace(pthread, cond_wait, condition, lock, now() - start, status); \
		status;                                                                 \
	})

/* The four ways to take each kind of lock. */
#define WAYS(event, type, plain, try, timed, clocked)                                 \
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

WAYS(mutex_lock, pthread_mutex_t, pthread_mutex_lock, pthread_mutex_trylock,
     pthread_mutex_timedlock, pthread_mutex_clocklock)
WAYS(rwlock_rdlock, pthread_rwlock_t, pthread_rwlock_rdlock, pthread_rwlock_tryrdlock,
     pthread_rwlock_timedrdlock, pthread_rwlock_clockrdlock)
WAYS(rwlock_wrlock, pthread_rwlock_t, pthread_rwlock_wrlock, pthread_rwlock_trywrlock,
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
static int status_of(int result)
{
	return result == thrd_success  ? 0 :
	       result == thrd_busy     ? EBUSY :
	       result == thrd_timedout ? ETIMEDOUT :
					 EINVAL;
}

static __always_inline int took_c11(mtx_t *lock, uint64_t waited, int result)
{
	wisp_trace(pthread, mutex_lock, lock, waited, status_of(result));
	return result;
}

static __always_inline int take_c11(mtx_t *lock, const struct timespec *until)
{
	int result = NEXT(mtx_trylock)(lock);
	uint64_t start;

	if (result != thrd_busy)
		return took_c11(lock, 0, result);
	start = now();
	result = until ? NEXT(mtx_timedlock)(lock, until) : NEXT(mtx_lock)(lock);
	return took_c11(lock, now() - start, result);
}

static __always_inline int await_c11(cnd_t *condition, mtx_t *lock, const struct timespec *until)
{
	uint64_t start = now();
	int result;

	wisp_trace(pthread, mutex_unlock, lock);
	result = until ? NEXT(cnd_timedwait)(condition, lock, until) :
			 NEXT(cnd_wait)(condition, lock);
	wisp_trace(pthread, cond_wait, condition, lock, now() - start, status_of(result));
	return result;
}

EXPORT int mtx_lock(mtx_t *lock)
{
	return take_c11(lock, NULL);
}

EXPORT int mtx_timedlock(mtx_t *lock, const struct timespec *until)
{
	return take_c11(lock, until);
}

EXPORT int mtx_trylock(mtx_t *lock)
{
	return took_c11(lock, 0, NEXT(mtx_trylock)(lock));
}

EXPORT int mtx_unlock(mtx_t *lock)
{
	wisp_trace(pthread, mutex_unlock, lock);
	return NEXT(mtx_unlock)(lock);
}

EXPORT int cnd_wait(cnd_t *condition, mtx_t *lock)
{
	return await_c11(condition, lock, NULL);
}

EXPORT int cnd_timedwait(cnd_t *condition, mtx_t *lock, const struct timespec *until)
{
	return await_c11(condition, lock, until);
}
