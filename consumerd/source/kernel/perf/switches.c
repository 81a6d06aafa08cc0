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

void switches_take_exit(struct cpu_holder *holder, struct task *leader)
{
	leader->exited = true;
	holder->exited = leader->tid;
}

void switches_take_exec(struct cpu_holder *holder, struct task *leader)
{
	holder->known &= !leader->exited;
	leader->exited = false;
}

void switches_allow_for_exec(struct cpu_holder *holder, const struct tasks *tasks, u32 pid, u32 tid,
			     bool reaped)
{
	const struct task *task = &tasks->slots[tid % TASK_SLOTS];
	bool old_leader = holder->exited && (reaped || (pid == holder->exited && tid != pid));
	bool new_leader = !holder->exited && tid == pid && task->tid == tid && task->exited;

	holder->known &= !old_leader && !new_leader;
}

static u32 tid_at(struct cursor raw, u32 offset)
{
	cursor_take(&raw, offset);
	return cursor_get(&raw, u32);
}

static bool has_either(const unsigned long *set, u32 one, u32 other)
{
	return tid_in(set, one) || tid_in(set, other);
}

bool switches_were_withheld(const struct switch_format *format, struct cpu_holder *holder,
			    const struct tasks *tasks, struct cursor raw)
{
	u32 previous = tid_at(raw, format->previous);
	struct cpu_holder last = *holder;

	*holder = (struct cpu_holder){ true, tid_at(raw, format->next) };
	if (!last.known || last.tid == previous)
		return false;
	return (!tasks->following || has_either(tasks->followed_globally, last.tid, previous)) &&
	       (!tasks->tracking || has_either(tasks->tracked_globally, last.tid, previous));
}
