/* SPDX-License-Identifier: MIT */
/* A set of CPU numbers, as sched_setaffinity() takes it and as people write it: "0-3,8". */
#ifndef WISP_COMMON_BASE_CPU_SET_H
#define WISP_COMMON_BASE_CPU_SET_H

#include <sys/types.h>

#include "core/ring.h"

/* Zeroed is empty. */
struct cpu_set {
	u64 bits[WISP_CPUS_MAX / 64];
};

static inline bool cpu_set_has(const struct cpu_set *set, u32 cpu)
{
	return cpu < WISP_CPUS_MAX && set->bits[cpu / 64] >> cpu % 64 & 1;
}

static inline void cpu_set_add(struct cpu_set *set, u32 cpu)
{
	set->bits[cpu / 64] |= 1ULL << cpu % 64;
}

#define cpu_set_for_each(cpu, set)                    \
	for (u32 cpu = 0; cpu < WISP_CPUS_MAX; cpu++) \
		if (cpu_set_has(set, cpu))

u32 cpu_set_count(const struct cpu_set *set);
struct cpu_set cpu_set_both(const struct cpu_set *a, const struct cpu_set *b);
struct cpu_set cpu_set_without(const struct cpu_set *a, const struct cpu_set *b);

/* These two add to @set. A file that is missing or malformed adds nothing. */
int cpu_set_parse(const char *list, struct cpu_set *set);
void cpu_set_read(const char *path, struct cpu_set *set);
/* The caller frees it. */
char *cpu_set_list(const struct cpu_set *set);

/* With @thread 0, the caller. */
struct cpu_set cpu_set_of_thread(pid_t thread);
int cpu_set_confine(pid_t thread, const struct cpu_set *set);

#endif
