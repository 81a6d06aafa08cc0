// SPDX-License-Identifier: MIT
/* Takes each kind of lock in each way, and prints their addresses. Every wait times out. */
#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;

static struct timespec soon(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	time.tv_nsec += 20000000;
	time.tv_sec += time.tv_nsec / 1000000000;
	time.tv_nsec %= 1000000000;
	return time;
}

static void *contend(void *unused)
{
	struct timespec until;

	assert(pthread_mutex_trylock(&mutex) == EBUSY);
	until = soon(CLOCK_MONOTONIC);
	assert(pthread_mutex_clocklock(&mutex, CLOCK_MONOTONIC, &until) == ETIMEDOUT);
	assert(!pthread_rwlock_rdlock(&rwlock) && !pthread_rwlock_unlock(&rwlock));
	assert(pthread_rwlock_timedwrlock(&rwlock, &(struct timespec){}) == ETIMEDOUT);
	return NULL;
}

int main(void)
{
	pthread_t thread;

	printf("%ld %ld %ld\n", (long)&mutex, (long)&rwlock, (long)&condition);
	assert(!pthread_mutex_lock(&mutex) && !pthread_rwlock_rdlock(&rwlock));
	pthread_create(&thread, NULL, contend, NULL);
	pthread_join(thread, NULL);
	assert(pthread_cond_timedwait(&condition, &mutex, &(struct timespec){}) == ETIMEDOUT);
	assert(!pthread_mutex_unlock(&mutex) && !pthread_rwlock_unlock(&rwlock));
	return 0;
}
