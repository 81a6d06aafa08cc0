// SPDX-License-Identifier: MIT
#include "bench/workloads/workers.h"

#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define CPUS_MAX 8192

struct cpus {
	cpu_set_t sets[CPUS_MAX / CPU_SETSIZE];
};

static const struct worker_pool *running;
static pthread_barrier_t *barrier;

static struct cpus allowed_cpus(void)
{
	struct cpus cpus;

	if (sched_getaffinity(0, sizeof(cpus), cpus.sets))
		err(1, "cannot tell which CPUs may be used");
	return cpus;
}

u32 workers_cpus(void)
{
	struct cpus allowed = allowed_cpus();

	return CPU_COUNT_S(sizeof(allowed), allowed.sets);
}

static void pin(u32 worker)
{
	struct cpus allowed = allowed_cpus(), one = {};
	u32 skip = worker % workers_cpus(), cpu = 0;

	while (!CPU_ISSET_S(cpu, sizeof(allowed), allowed.sets) || skip--)
		cpu++;
	CPU_SET_S(cpu, sizeof(one), one.sets);
	if (sched_setaffinity(0, sizeof(one), one.sets))
		err(1, "cannot move to CPU %u", cpu);
}

void *workers_memory(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	if (memory == MAP_FAILED)
		err(1, "cannot get %zu bytes", size);
	return memory;
}

static void *work(void *worker)
{
	if (running->pinned)
		pin((uintptr_t)worker);
	running->work((uintptr_t)worker);
	return NULL;
}

static void run_threads(void)
{
	pthread_t threads[running->size];

	for (uintptr_t worker = 0; worker < running->size; worker++)
		if ((errno = pthread_create(&threads[worker], NULL, work, (void *)worker)))
			err(1, "cannot start a thread");
	for (u32 worker = 0; worker < running->size; worker++)
		pthread_join(threads[worker], NULL);
}

static void run_processes(void)
{
	int status;

	for (uintptr_t worker = 0; worker < running->size; worker++) {
		pid_t child = fork();

		if (child < 0)
			err(1, "cannot start a process");
		if (!child) {
			work((void *)worker);
			_exit(0);
		}
	}
	while (wait(&status) > 0)
		if (status)
			errx(1, "a worker ended with status %#x", status);
}

void workers_run(const struct worker_pool *pool)
{
	pthread_barrierattr_t shared;

	running = pool;
	barrier = workers_memory(sizeof(*barrier));
	pthread_barrierattr_init(&shared);
	pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	pthread_barrier_init(barrier, &shared, pool->size);
	if (pool->processes)
		run_processes();
	else
		run_threads();
}

void workers_barrier(void)
{
	pthread_barrier_wait(barrier);
}
