// SPDX-License-Identifier: MIT
/* Is woken from each kind of wait for a condition. */
#include <assert.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;

static void *wake(void *unused)
{
	assert(!pthread_mutex_lock(&mutex) && !pthread_cond_signal(&condition));
	assert(!pthread_mutex_unlock(&mutex));
	return NULL;
}

int main(void)
{
	pthread_t thread;

	assert(!pthread_mutex_lock(&mutex) && !pthread_create(&thread, NULL, wake, NULL));
	assert(!pthread_cond_wait(&condition, &mutex));
	assert(!pthread_create(&thread, NULL, wake, NULL));
	assert(!pthread_cond_timedwait(&condition, &mutex, &(struct timespec){ LONG_MAX }));
	puts("woken");
	return 0;
}
