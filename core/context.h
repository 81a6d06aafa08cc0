/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * The contexts that a program can add to its events. A channel names them by a mask of their
 * numbers, and records hold them in this order, so within a WISP_SHM_VERSION the list may only
 * grow at its end. The probe's quick path takes any unbroken run of the first five.
 */
#ifndef WISP_CORE_CONTEXT_H
#define WISP_CORE_CONTEXT_H

#include <wisp/probe-abi.h>

#include "core/port.h"

#define WISP_PROCNAME_SIZE 16

#define WISP_CONTEXTS(X)                                      \
	X(pid_ns, 4, 4)                                       \
	X(vpid, 4, 4 | WISP_SCALAR_SIGNED)                    \
	X(vtid, 4, 4 | WISP_SCALAR_SIGNED)                    \
	X(procname, WISP_PROCNAME_SIZE, 1 | WISP_SCALAR_TEXT) \
	X(pthread_id, 8, 8)                                   \
	X(vuid, 4, 4)                                         \
	X(veuid, 4, 4)                                        \
	X(vsuid, 4, 4)                                        \
	X(vgid, 4, 4)                                         \
	X(vegid, 4, 4)                                        \
	X(vsgid, 4, 4)                                        \
	X(cgroup_ns, 8, 8)                                    \
	X(ipc_ns, 8, 8)                                       \
	X(mnt_ns, 8, 8)                                       \
	X(net_ns, 8, 8)                                       \
	X(time_ns, 8, 8)                                      \
	X(user_ns, 8, 8)                                      \
	X(uts_ns, 8, 8)                                       \
	X(ip, 8, 8 | WISP_SCALAR_HEX)                         \
	X(cpu_id, 4, 4 | WISP_SCALAR_SIGNED)                  \
	X(perf_thread_task_clock, 8, 8)                       \
	X(perf_thread_cpu_clock, 8, 8)                        \
	X(perf_thread_page_fault, 8, 8)                       \
	X(perf_thread_faults, 8, 8)                           \
	X(perf_thread_minor_faults, 8, 8)                     \
	X(perf_thread_major_faults, 8, 8)                     \
	X(perf_thread_context_switches, 8, 8)                 \
	X(perf_thread_cs, 8, 8)                               \
	X(perf_thread_cpu_migrations, 8, 8)                   \
	X(perf_thread_cycles, 8, 8)                           \
	X(perf_thread_cpu_cycles, 8, 8)                       \
	X(perf_thread_instructions, 8, 8)                     \
	X(perf_thread_cache_references, 8, 8)                 \
	X(perf_thread_cache_misses, 8, 8)                     \
	X(perf_thread_branches, 8, 8)                         \
	X(perf_thread_branch_instructions, 8, 8)              \
	X(perf_thread_branch_misses, 8, 8)

/* From here on they are read from perf, and the machine may not have them. */
#define WISP_FIRST_MAPPED_CONTEXT WISP_CONTEXT_perf_thread_cpu_migrations

#define WISP_CONTEXT_NUMBER(name, size, scalar) WISP_CONTEXT_##name,
enum wisp_context_number {
	WISP_CONTEXTS(WISP_CONTEXT_NUMBER) WISP_CONTEXT_COUNT
};

/* All of them, as a record would hold them. */
#define WISP_CONTEXT_MEMBER(name, size, scalar) u8 name[size];
struct wisp_context_values {
	WISP_CONTEXTS(WISP_CONTEXT_MEMBER)
};

struct wisp_context {
	const char *name;
	u16 offset;
	u16 size;
	u16 scalar;
};

static inline const struct wisp_context *wisp_context(u32 number)
{
#define WISP_CONTEXT_ROW(name, size, scalar) \
	{ #name, offsetof(struct wisp_context_values, name), size, scalar },
	static const struct wisp_context table[] = { WISP_CONTEXTS(WISP_CONTEXT_ROW) };

	return &table[number];
}

/* Its number, or -1. */
static inline int wisp_context_find(const char *name)
{
	for (int number = 0; number < WISP_CONTEXT_COUNT; number++)
		if (!strcmp(wisp_context(number)->name, name))
			return number;
	return -1;
}

#endif
