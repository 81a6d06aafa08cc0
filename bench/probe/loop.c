// SPDX-License-Identifier: MIT
/*
 * usage: loop THREADS BATCHES EVENTS PAUSE_NS [PACE_NS]
 * Each thread fires batches of a probe with 12 bytes of payload, pausing after each, and prints
 * each batch's nanoseconds per event. With a pace, a thread stays at one event in that time.
 */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "bench/workloads/fire.h"

#define THREADS_MAX 256
#define PACE_STRIDE 1000

static uint64_t batches, events, pause_ns;
static double pace_ns;

static uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

static void sleep_until(uint64_t time)
{
	struct timespec end = { time / 1000000000, time % 1000000000 };

	if (now() < time)
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL);
}

static __attribute__((noinline, aligned(64))) void fire(uint64_t count)
{
	for (uint64_t id = 0; id < count; id++)
		FIRE(id, 3);
}

static void *run(void *unused)
{
	for (uint64_t batch = 0; batch < batches; batch++) {
		uint64_t start = now(), stride = pace_ns ? PACE_STRIDE : events;

		for (uint64_t done = 0; done < events; done += stride) {
			sleep_until(pace_ns ? start + done * pace_ns : 0);
			fire(stride);
		}
		printf("%f\n", (double)(now() - start) / events);
		sleep_until(now() + pause_ns);
	}
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t others[THREADS_MAX];
	int threads = argc > 4 ? atoi(argv[1]) : 0;

	if (threads < 1 || threads > THREADS_MAX)
		return 2;
	batches = atoll(argv[2]);
	events = atoll(argv[3]);
	pause_ns = atoll(argv[4]);
	pace_ns = argc > 5 ? atof(argv[5]) : 0;
	for (int i = 1; i < threads; i++)
		pthread_create(&others[i], NULL, run, NULL);
	run(NULL);
	for (int i = 1; i < threads; i++)
		pthread_join(others[i], NULL);
	return 0;
}
