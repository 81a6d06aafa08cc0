/* SPDX-License-Identifier: MIT */
/*
 * Some kernels give no sample for some switches. That shows at the CPU's next one: it is from
 * another thread than the last was to.
 *
 * An exec from a second thread looks the same. It waits for the process's leader to exit, and then
 * swaps ids with it, while either may be on a CPU.
 */
#ifndef WISP_CONSUMERD_SOURCE_KERNEL_PERF_SWITCHES_H
#define WISP_CONSUMERD_SOURCE_KERNEL_PERF_SWITCHES_H

#include "common/tracefs/tracefs.h"
#include "consumerd/source/kernel/perf/tasks.h"
#include "core/cursor.h"

struct switch_format {
	u64 id;
	u32 previous, next; /* offsets of the threads' global ids */
};

/* The thread that a CPU was last seen to switch to. */
struct cpu_holder {
	bool known; /* clear it whenever switches may be missing for another reason */
	u32 tid;
	u32 exited; /* the process whose leader has exited there since, or 0 */
};

int switches_describe(struct switch_format *format, struct tep_event *sched_switch);

/* perf's records of a leader's exit and of an exec, each with the holder of its CPU. */
void switches_take_exit(struct cpu_holder *holder, struct task *leader);
void switches_take_exec(struct cpu_holder *holder, struct task *leader);

/* Before each switch, with its sample's ids. Forgets a holder whose id an exec may have changed. */
void switches_allow_for_exec(struct cpu_holder *holder, const struct tasks *tasks, u32 pid, u32 tid,
			     bool reaped);

/* Takes a switch's raw record. Returns whether one that would be recorded is missing before it. */
bool switches_were_withheld(const struct switch_format *format, struct cpu_holder *holder,
			    const struct tasks *tasks, struct cursor raw);

#endif
