/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * The table of contexts: facts about the task that a channel adds to each event, and that filters
 * read as $ctx.NAME. Refer to one by its number; a set of them is a u64 mask. The per-CPU perf
 * counters are not here, but in common/model/perf_counter.h.
 *
 * Those that programs can record come first. Shared memory names them by number and a program's
 * records hold them in this order, so within a WISP_SHM_VERSION that part may only grow at its end.
 * The probe's fast path takes any unbroken run of the first five.
 */
#ifndef WISP_CORE_CONTEXT_H
#define WISP_CORE_CONTEXT_H

#include <linux/perf_event.h>

#include "core/fetch.h"
#include "core/type.h"

enum wisp_context_source {
	WISP_FROM_PROGRAM = 1,	/* libwisp */
	WISP_FROM_KERNEL = 2,	/* the kernel's events */
	WISP_FROM_RECORDER = 4, /* samples and uprobes, which the daemon records */
};

/*
 * The columns are the name; the type; the sources (Program, Kernel, Recorder); the bytes that it
 * takes in a program's record; and the key by which it is read. Programs widen most namespaces'
 * 32-bit inode numbers to 8 bytes, as LTTng-UST does.
 */
#define WISP_CONTEXTS(X)                                                                 \
	X(pid_ns, U32, P | K | R, 4, WISP_FACT_PID_NS)                                   \
	X(vpid, S32, P | K | R, 4, WISP_FACT_VPID)                                       \
	X(vtid, S32, P | K | R, 4, WISP_FACT_VTID)                                       \
	X(procname, COMM, P | K | R, WISP_COMM_SIZE, 0)                                  \
	X(pthread_id, U64, P, 8, 0)                                                      \
	X(vuid, U32, P | K | R, 4, WISP_FACT_VUID)                                       \
	X(veuid, U32, P | K, 4, WISP_FACT_VEUID)                                         \
	X(vsuid, U32, P | K, 4, WISP_FACT_VSUID)                                         \
	X(vgid, U32, P | K | R, 4, WISP_FACT_VGID)                                       \
	X(vegid, U32, P | K, 4, WISP_FACT_VEGID)                                         \
	X(vsgid, U32, P | K, 4, WISP_FACT_VSGID)                                         \
	X(cgroup_ns, U32, P | K, 8, WISP_FACT_CGROUP_NS)                                 \
	X(ipc_ns, U32, P | K, 8, WISP_FACT_IPC_NS)                                       \
	X(mnt_ns, U32, P | K, 8, WISP_FACT_MNT_NS)                                       \
	X(net_ns, U32, P | K, 8, WISP_FACT_NET_NS)                                       \
	X(time_ns, U32, P | K, 8, WISP_FACT_TIME_NS)                                     \
	X(user_ns, U32, P | K, 8, WISP_FACT_USER_NS)                                     \
	X(uts_ns, U32, P | K, 8, WISP_FACT_UTS_NS)                                       \
	X(ip, X64, P, 8, 0)                                                              \
	X(cpu_id, S32, P | K | R, 4, WISP_FACT_CPU)                                      \
	X(perf_thread_task_clock, U64, P, 8, 0)                                          \
	X(perf_thread_cpu_clock, U64, P, 8, 0)                                           \
	X(perf_thread_page_fault, U64, P, 8, 0)                                          \
	X(perf_thread_faults, U64, P, 8, 0)                                              \
	X(perf_thread_minor_faults, U64, P, 8, 0)                                        \
	X(perf_thread_major_faults, U64, P, 8, 0)                                        \
	X(perf_thread_context_switches, U64, P, 8, 0)                                    \
	X(perf_thread_cs, U64, P, 8, 0)                                                  \
	X(perf_thread_cpu_migrations, U64, P, 8, PERF_COUNT_SW_CPU_MIGRATIONS)           \
	X(perf_thread_cycles, U64, P, 8, PERF_COUNT_HW_CPU_CYCLES)                       \
	X(perf_thread_cpu_cycles, U64, P, 8, PERF_COUNT_HW_CPU_CYCLES)                   \
	X(perf_thread_instructions, U64, P, 8, PERF_COUNT_HW_INSTRUCTIONS)               \
	X(perf_thread_cache_references, U64, P, 8, PERF_COUNT_HW_CACHE_REFERENCES)       \
	X(perf_thread_cache_misses, U64, P, 8, PERF_COUNT_HW_CACHE_MISSES)               \
	X(perf_thread_branches, U64, P, 8, PERF_COUNT_HW_BRANCH_INSTRUCTIONS)            \
	X(perf_thread_branch_instructions, U64, P, 8, PERF_COUNT_HW_BRANCH_INSTRUCTIONS) \
	X(perf_thread_branch_misses, U64, P, 8, PERF_COUNT_HW_BRANCH_MISSES)             \
	X(pid, S32, K | R, 0, WISP_FACT_PID)                                             \
	X(tid, S32, K | R, 0, WISP_FACT_TID)                                             \
	X(ppid, S32, K, 0, WISP_FACT_PPID)                                               \
	X(vppid, S32, K, 0, WISP_FACT_VPPID)                                             \
	X(uid, U32, K | R, 0, WISP_FACT_UID)                                             \
	X(euid, U32, K, 0, WISP_FACT_EUID)                                               \
	X(suid, U32, K, 0, WISP_FACT_SUID)                                               \
	X(gid, U32, K | R, 0, WISP_FACT_GID)                                             \
	X(egid, U32, K, 0, WISP_FACT_EGID)                                               \
	X(sgid, U32, K, 0, WISP_FACT_SGID)                                               \
	X(prio, S32, K, 0, WISP_FACT_PRIO)                                               \
	X(nice, S32, K, 0, WISP_FACT_NICE)                                               \
	X(cgroup, U64, K | R, 0, WISP_FACT_CGROUP)                                       \
	X(interrupt, U8, K, 0, WISP_FACT_INTERRUPT)                                      \
	X(interruptible, U8, K, 0, WISP_FACT_INTERRUPTIBLE)                              \
	X(preemptible, U8, K, 0, WISP_FACT_PREEMPTIBLE)                                  \
	X(need_reschedule, U8, K, 0, WISP_FACT_NEED_RESCHEDULE)                          \
	X(migratable, U8, K, 0, WISP_FACT_MIGRATABLE)                                    \
	X(callstack_kernel, STACK, K | R, 0, 0)                                          \
	X(callstack_user, STACK, K | R, 0, 0)

#define WISP_CONTEXT_TYPE_U8 WISP_SCALAR_OF(1)
#define WISP_CONTEXT_TYPE_U32 WISP_SCALAR_OF(4)
#define WISP_CONTEXT_TYPE_U64 WISP_SCALAR_OF(8)
#define WISP_CONTEXT_TYPE_S32 WISP_SCALAR_OF(WISP_S32)
#define WISP_CONTEXT_TYPE_X64 WISP_SCALAR_OF(WISP_X64)
#define WISP_CONTEXT_TYPE_COMM WISP_ARRAY_OF(WISP_CHAR, WISP_COMM_SIZE)
#define WISP_CONTEXT_TYPE_STACK WISP_SEQUENCE_OF(WISP_X64, sizeof(u32))

#define WISP_CONTEXT_NUMBER(name, ...) WISP_CONTEXT_##name,
enum wisp_context_number {
	WISP_CONTEXTS(WISP_CONTEXT_NUMBER) WISP_ALL_CONTEXTS
};
_Static_assert(WISP_ALL_CONTEXTS < 64, "a set of contexts is a u64");

#define WISP_CONTEXT_BIT(name) (1ULL << WISP_CONTEXT_##name)

/* How many a program can record. */
#define WISP_PROGRAM_CONTEXTS WISP_CONTEXT_pid
/* From this one on, programs read them from perf. All that follow it are hardware counters. */
#define WISP_FIRST_MAPPED_CONTEXT WISP_CONTEXT_perf_thread_cpu_migrations

/* All of a program's, as a record would hold them. */
#define WISP_CONTEXT_MEMBER(name, type, sources, size, key) u8 name[size];
struct wisp_context_values {
	WISP_CONTEXTS(WISP_CONTEXT_MEMBER)
};

struct wisp_context {
	struct wisp_type type;
	u16 offset; /* in struct wisp_context_values */
	u16 size;   /* there */
	u8 sources; /* a set of enum wisp_context_source */
	u8 key;	    /* an enum wisp_fact for the kernel's integers; perf's `config` for counters */
	char name[34]; /* not a pointer, which each traced program would have to relocate */
};

static inline const struct wisp_context *wisp_context(u32 number)
{
#define WISP_CONTEXT_ROW(name, type, sources, size, key) \
	{ WISP_CONTEXT_TYPE_##type,                      \
	  offsetof(struct wisp_context_values, name),    \
	  size,                                          \
	  sources,                                       \
	  key,                                           \
	  #name },
	enum {
		P = WISP_FROM_PROGRAM,
		K = WISP_FROM_KERNEL,
		R = WISP_FROM_RECORDER
	};
	static const struct wisp_context table[] = { WISP_CONTEXTS(WISP_CONTEXT_ROW) };

	return &table[number];
}

/* Its number, or -1 if none of the @sources has a context of that name. */
static inline int wisp_context_lookup(const char *name, u32 sources)
{
	for (int number = 0; number < WISP_ALL_CONTEXTS; number++)
		if (wisp_context(number)->sources & sources &&
		    !strcmp(wisp_context(number)->name, name))
			return number;
	return -1;
}

/* Its type as a program records it. */
static inline struct wisp_type wisp_program_context_type(u32 number)
{
	struct wisp_type type = wisp_context(number)->type;

	if (type.shape == WISP_SHAPE_SCALAR)
		type.scalar = (type.scalar & ~WISP_SCALAR_SIZE) | wisp_context(number)->size;
	return type;
}

#endif
