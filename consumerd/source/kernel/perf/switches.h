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
#include "consumerd/capture/perf_reader.h"

struct switch_format {
	u64 id;
	u32 previous, next; /* offsets of the threads' global ids */
};

/* One CPU's. */
struct last_switch {
	bool known; /* clear it whenever switches may be missing for another reason */
	u32 next;   /* the global id of the thread that it was to */
	u64 perf_time, time;
};

int switches_describe(struct switch_format *format, struct tep_event *sched_switch);

/* Makes a switch's raw record the CPU's @last, and returns the thread that it is from. */
u32 switch_take(const struct switch_format *format, struct cursor raw,
		const struct sample_context *context, struct last_switch *last);

/* Whether an exec explains that the thread which @last was to has come back as @seen. */
bool switch_ids_swapped(const struct last_switch *last, const struct task *expected,
			const struct task *seen);

#endif
