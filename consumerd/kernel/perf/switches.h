/* SPDX-License-Identifier: MIT */
/*
 * Some kernels give no sample for some switches. That shows at the CPU's next one: it is from
 * another thread than the last was to.
 */
#ifndef WISP_CONSUMERD_KERNEL_PERF_SWITCHES_H
#define WISP_CONSUMERD_KERNEL_PERF_SWITCHES_H

#include "common/tracefs/tracefs.h"
#include "consumerd/kernel/perf/tasks.h"
#include "core/cursor.h"

struct switch_format {
	u64 id;
	u32 previous, next; /* offsets of the threads' global ids */
};

/* The thread that a CPU was last seen to switch to. */
struct cpu_holder {
	bool known; /* clear it whenever switches may be missing for another reason */
	u32 tid;
};

int switches_describe(struct switch_format *format, struct tep_event *sched_switch);

/* Takes a switch's raw record. Returns whether one that would be recorded is missing before it. */
bool switches_were_withheld(const struct switch_format *format, struct cpu_holder *holder,
			    const struct tasks *tasks, struct cursor raw);

#endif
