/* SPDX-License-Identifier: MIT */
/* The workers of a workload, as threads or processes, which start each step together. */
#ifndef WISP_BENCH_WORKERS_H
#define WISP_BENCH_WORKERS_H

#include "core/port.h"

#define WORKERS_SPACING 128 /* bytes; a processor may fetch cache lines in pairs */

struct worker_pool {
	u32 size;
	bool processes;
	bool pinned; /* worker N to the Nth CPU that this process may use, round and round */
	void (*work)(u32 worker);
};

/* How many CPUs this process may use. */
u32 workers_cpus(void);

/* Zeroed memory that all workers see, until the program ends. */
void *workers_memory(size_t size);

/* Returns when all have finished. Any failure ends the program. */
void workers_run(const struct worker_pool *pool);

/* Waits for the other workers. */
void workers_barrier(void);

#endif
