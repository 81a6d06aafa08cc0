/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Keeps the set of the threads that a channel follows, as kmod/follow.c does. */
#ifndef WISP_BPF_EVENTS_FOLLOW_H
#define WISP_BPF_EVENTS_FOLLOW_H

#include "bpf/events/fact.h"

/* Every new task comes by here, so a reused id loses its bit and exits need no hook. */
SEC("tp_btf/task_newtask")
int new_task(u64 *arguments)
{
	struct task_struct *child = (void *)arguments[0];
	struct events_shared *shared = shared_state();

	if (shared)
		set_thread(shared->followed, child->pid,
			   has_thread(shared->followed, bpf_get_current_task_btf()->pid));
	return 0;
}

/*
 * The daemon runs it, with a thread's id in the daemon's own namespace, and whether that is a
 * command which waits to be launched. Returns whether the thread is new to the set.
 */
SEC("raw_tracepoint")
int follow_thread(struct bpf_raw_tracepoint_args *question)
{
	struct task_struct *daemon = bpf_get_current_task_btf(), *thread;
	struct events_shared *shared = shared_state();
	u32 tid;

	if (!shared)
		return false;
	shared->owner = daemon->tgid;
	thread = thread_in(pid_namespace_at(daemon, pid_level(daemon)), question->args[0]);
	tid = BPF_CORE_READ(thread, pid);
	if (!tid || has_thread(shared->followed, tid))
		return false;
	if (question->args[1]) {
		shared->launcher = tid;
		shared->launcher_execs = BPF_CORE_READ(thread, self_exec_id);
	}
	set_thread(shared->followed, tid, true);
	return true;
}

#endif
