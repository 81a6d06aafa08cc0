// SPDX-License-Identifier: MIT
/*
 * Fires COUNT probes as if on each CPU that is named. Without rseq, the library asks
 * sched_getcpu(), and finds this one first. Four threads share the CPUs out.
 * usage: many_cpus COUNT CPU...
 */
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#include <wisp/probe.h>

#define THREADS 4

WISP_EVENT(test, count, (u32, writer), (u64, number));

static __thread int cpu;
static char **cpus;
static long cpu_count, count;

__attribute__((visibility("default"))) int sched_getcpu(void)
{
	return cpu;
}

static void *fire(void *first)
{
	for (long i = (long)first; i < cpu_count; i += THREADS) {
		cpu = atoi(cpus[i]);
		for (long number = 0; number < count; number++)
			wisp_trace(test, count, cpu, number);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[THREADS];

	count = atol(argv[1]);
	cpus = argv + 2;
	cpu_count = argc - 2;
	for (long i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, fire, (void *)i);
	for (long i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
