// SPDX-License-Identifier: MIT
#include "collectord/budget.h"

#include <sys/sysinfo.h>

#define UNPACKERS_MAX 64
#define UNPACKER_BYTES_KEPT (8 * MIB)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t bytes_returned = PTHREAD_COND_INITIALIZER;
static pthread_cond_t unpacker_returned = PTHREAD_COND_INITIALIZER;
static size_t bytes_taken;

static struct unpacker unpackers[UNPACKERS_MAX];
static struct unpacker *idle[UNPACKERS_MAX]; /* a stack, to reuse memory that is in the cache */
static int idle_count, unpacker_count;

void budget_take(size_t frame_size)
{
	if (frame_size > BUDGET_FREE_BYTES) {
		GUARD(&lock);

		while (bytes_taken + frame_size > BUDGET_BYTES)
			pthread_cond_wait(&bytes_returned, &lock);
		bytes_taken += frame_size;
	}
}

void budget_return(size_t frame_size)
{
	if (frame_size > BUDGET_FREE_BYTES) {
		GUARD(&lock);

		bytes_taken -= frame_size;
		pthread_cond_broadcast(&bytes_returned);
	}
}

struct unpacker *unpacker_take(void)
{
	GUARD(&lock);

	if (!unpacker_count) {
		unpacker_count = min(max(get_nprocs(), 2), UNPACKERS_MAX);
		for (; idle_count < unpacker_count; idle_count++)
			idle[idle_count] = &unpackers[idle_count];
	}
	while (!idle_count)
		pthread_cond_wait(&unpacker_returned, &lock);
	return idle[--idle_count];
}

void unpacker_return(struct unpacker **unpacker)
{
	if (!*unpacker)
		return;
	if ((*unpacker)->records.capacity + (*unpacker)->columns.capacity > UNPACKER_BYTES_KEPT)
		unpacker_free(*unpacker);
	GUARD(&lock);

	idle[idle_count++] = *unpacker;
	pthread_cond_signal(&unpacker_returned);
}
