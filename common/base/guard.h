/* SPDX-License-Identifier: MIT */
/* A mutex that is held to the end of a block. */
#ifndef WISP_COMMON_BASE_GUARD_H
#define WISP_COMMON_BASE_GUARD_H

#include <pthread.h>

static inline pthread_mutex_t *guard_enter(pthread_mutex_t *mutex)
{
	pthread_mutex_lock(mutex);
	return mutex;
}

static inline void guard_leave(pthread_mutex_t *const *mutex)
{
	pthread_mutex_unlock(*mutex);
}

#define GUARD(mutex) \
	__attribute__((cleanup(guard_leave))) pthread_mutex_t *const guarded_ = guard_enter(mutex)

#endif
