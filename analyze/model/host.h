/* SPDX-License-Identifier: MIT */
/* One host of the trace: its CPUs, and which events were recorded on it. The analysis owns it. */
#ifndef WISP_ANALYZE_MODEL_HOST_H
#define WISP_ANALYZE_MODEL_HOST_H

#include "common/base/map.h"
#include "reader/event.h"

#define CPUS_MAX 8192

struct analysis;

struct cpu {
	struct thread *running;	   /* according to the scheduler's events; or NULL */
	struct thread *latest;	   /* the thread of the latest event on it */
	const char *interrupts[2]; /* the softirq and the hard interrupt that it is in */
	u64 switched;
};

/* Kinds of event that were recorded. Only for those does no event mean that nothing happened. */
enum recorded {
	RECORDED_SWITCHES = 1 << 0,
	RECORDED_WAKINGS = 1 << 1,
	RECORDED_WAKEUPS = 1 << 2,
	RECORDED_FUTEX_ENTRIES = 1 << 3,
	RECORDED_FUTEX_EXITS = 1 << 4,
	RECORDED_HARD_INTERRUPTS = 1 << 5,
	RECORDED_SOFT_INTERRUPTS = 1 << 6,
	RECORDED_TIMERS = 1 << 7,
	RECORDED_CLOSES = 1 << 8,
	RECORDED_DUPS = 1 << 9,
	RECORDED_EXECS = 1 << 10,
	RECORDED_EXEC_EXITS = 1 << 11,
	RECORDED_EXITS = 1 << 12,

	RECORDED_DESCRIPTORS = RECORDED_CLOSES | RECORDED_DUPS | RECORDED_EXECS,
	RECORDED_FUTEXES = RECORDED_FUTEX_ENTRIES | RECORDED_FUTEX_EXITS,
	RECORDED_INTERRUPTS = RECORDED_HARD_INTERRUPTS | RECORDED_SOFT_INTERRUPTS | RECORDED_TIMERS,
};

struct host {
	u32 index;
	u32 recorded;
	u64 last_seen; /* the latest event of any thread; see threads_catch_up() */
	u64 now;       /* the time of its latest event */
	u64 missed_at; /* when a switch last turned out to be missing */
	VECTOR(struct cpu) cpus;
	struct cpu no_cpu;		 /* a dummy, for events that say nothing about their CPU */
	VECTOR(struct thread *) waiting; /* includes all threads known to be off CPU */
	u32 daemon_namespace; /* of the pids that the daemon writes; 0 for the initial one */

	/* Which processes are traced; see traced.c. */
	bool traces_process_tree;
	bool traces_children;
	bool traces_subset;
	const char *followed_cgroup; /* its path, or NULL */
	u32 traced_generation;	     /* incremented when the set of traced processes changes */
};

/* Creates the host if it is new. */
struct host *host_of(struct analysis *analysis, const struct schema *schema);

/* Processes the schemas and classes that the trace has gained since the last call. */
void hosts_update(struct analysis *analysis);

static inline struct cpu *host_cpu(struct host *host, u32 number)
{
	return vector_reach(&host->cpus, number % CPUS_MAX);
}

static inline bool host_has(const struct host *host, enum recorded kinds)
{
	return (host->recorded & kinds) == kinds;
}

#endif
