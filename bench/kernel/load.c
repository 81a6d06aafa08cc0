// SPDX-License-Identifier: MIT
/* Prints the nanoseconds that one round of a workload takes. usage: load WORKLOAD ROUNDS */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/memory.h"
#include "common/base/text.h"
#include "common/base/units.h"

static void call_getppid(void)
{
	getppid();
}

static void call_write(void)
{
	if (write(-1, "", 1) >= 0)
		abort();
}

static void call_openat(void)
{
	if (open("/no/such/folder/or/file", O_RDONLY) >= 0)
		abort();
}

static void yield(void)
{
	sched_yield();
}

static const struct workload {
	const char *name;
	void (*round)(void);
} workloads[] = {
	{ "getppid", call_getppid },
	{ "write", call_write },
	{ "openat", call_openat },
	{ "switch", yield },
};

/* Two real-time tasks on one CPU take turns strictly, so a round is two switches. */
static pid_t start_partner(void)
{
	pid_t partner;

	if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }))
		abort();
	partner = fork();
	while (!partner)
		sched_yield();
	return partner;
}

int main(int count, char **arguments)
{
	const struct workload *workload = workloads;
	long rounds = atol(arguments[2]);
	pid_t partner;
	u64 start;

	while (!string_is(workload->name, arguments[1]))
		workload++;
	partner = workload->round == yield ? start_partner() : 0;
	start = now_ns(CLOCK_MONOTONIC);
	for (long i = 0; i < rounds; i++)
		workload->round();
	printf("%.1f\n", (double)(now_ns(CLOCK_MONOTONIC) - start) / rounds);
	if (partner) {
		kill(partner, SIGKILL);
		wait(NULL);
	}
	return 0;
}
