// SPDX-License-Identifier: MIT
#include "consumerd/source/kernel/perf/switches.h"

#include "common/base/error.h"

int switches_describe(struct switch_format *format, struct tep_event *sched_switch)
{
	const struct tep_format_field *previous = tep_find_field(sched_switch, "prev_pid");
	const struct tep_format_field *next = tep_find_field(sched_switch, "next_pid");

	if (!previous || !next)
		return fail(-EPROTO, "this kernel's sched_switch does not name its threads");
	*format = (struct switch_format){ sched_switch->id, previous->offset, next->offset };
	return 0;
}

u32 switch_take(const struct switch_format *format, struct cursor raw,
		const struct sample_context *context, struct last_switch *last)
{
	*last = (struct last_switch){ true, cursor_u32_at(raw, format->next), context->perf_time,
				      context->time };
	return cursor_u32_at(raw, format->previous);
}

/* The process of a thread that has had no sample is not known. */
static bool is_replaced_by(const struct task *leader, const struct task *thread, u64 since)
{
	return leader->tid && leader->tid == leader->pid && thread->tid &&
	       (thread->pid == leader->pid || !thread->pid) &&
	       (leader->exited || (leader->replaced_leader && leader->exec_time > since));
}

bool switch_ids_swapped(const struct last_switch *last, const struct task *expected,
			const struct task *seen)
{
	return is_replaced_by(expected, seen, last->perf_time) ||
	       is_replaced_by(seen, expected, last->perf_time);
}
