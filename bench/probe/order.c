// SPDX-License-Identifier: MIT
/*
 * Two threads hand a turn back and forth, and each fires as soon as it has the turn and again
 * just before it passes it on. So the events have a known order, as close together as can be.
 */
#include <pthread.h>
#include <sched.h>

#include <wisp/probe.h>

#define TURNS 200000

WISP_EVENT(bench, hit, (u64, id));

static uint64_t turn;

static void *play(void *side)
{
	cpu_set_t allowed, one;
	int skip = (uintptr_t)side, cpu = 0;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	while (cpu < CPU_SETSIZE && (!CPU_ISSET(cpu, &allowed) || skip--))
		cpu++;
	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	sched_setaffinity(0, sizeof(one), &one);
	for (uint64_t mine = (uintptr_t)side; mine < TURNS; mine += 2) {
		while (__atomic_load_n(&turn, __ATOMIC_ACQUIRE) != mine)
			;
		wisp_trace(bench, hit, 2 * mine);
		wisp_trace(bench, hit, 2 * mine + 1);
		__atomic_store_n(&turn, mine + 1, __ATOMIC_RELEASE);
	}
	return NULL;
}

int main(void)
{
	pthread_t other;

	pthread_create(&other, NULL, play, (void *)1);
	play(NULL);
	return pthread_join(other, NULL);
}
