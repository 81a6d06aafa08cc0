/* SPDX-License-Identifier: MIT */
/* The workers of a workload, as threads or processes, which start each step together. */
#ifndef WISP_BENCH_CREW_H
#define WISP_BENCH_CREW_H

#include "core/port.h"

#define CREW_APART 128 /* bytes; a processor may fetch cache lines in pairs */

struct crew {
	u32 size;
	bool processes;
	bool pinned; /* worker N to the Nth CPU that this process may use, round and round */
	void (*work)(u32 worker);
};

/* How many CPUs this process may use. */
u32 crew_cpus(void);

/* Zeroed memory that all workers see, until the program ends. */
void *crew_memory(size_t size);

/* Returns when all have finished. Any failure ends the program. */
void crew_run(const struct crew *crew);

/* Waits for the other workers. */
void crew_meet(void);

#endif
