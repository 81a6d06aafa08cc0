// SPDX-License-Identifier: MIT
/* Waits for a robust mutex in vain, and then takes it after its owner has died. */
#include <pthread.h>

static pthread_mutex_t mutex;

static void *die_holding(void *unused)
{
	pthread_mutex_lock(&mutex);
	pthread_mutex_timedlock(&mutex, &(struct timespec){});
	return NULL;
}

int main(void)
{
	pthread_mutexattr_t attributes;
	pthread_t thread;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&mutex, &attributes);
	pthread_create(&thread, NULL, die_holding, NULL);
	pthread_join(thread, NULL);
	pthread_mutex_lock(&mutex);
	pthread_mutex_unlock(&mutex);
	pthread_mutex_lock(&mutex);
	pthread_mutex_lock(&mutex);
	return 0;
}
