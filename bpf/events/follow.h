/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Keeps the set of the threads that a channel follows, as kmod/follow.c does. */
#ifndef WISP_BPF_EVENTS_FOLLOW_H
#define WISP_BPF_EVENTS_FOLLOW_H

#include "bpf/events/fact.h"

#define CGROUP_DEPTH_MAX 4096 /* a path has at most PATH_MAX bytes */

struct ancestor_search {
	const struct cgroup_subsys_state *at; /* a cgroup starts with it */
	u64 wanted;
};

static long climb(u32 turn, struct ancestor_search *search)
{
	const struct cgroup *group = kernel_container_of(search->at, struct cgroup, self);

	if (!search->at || BPF_CORE_READ(group, kn, id) == search->wanted)
		return 1;
	search->at = BPF_CORE_READ(group, self.parent);
	return 0;
}

/* The daemon is left out, since its own events would cause more of them. */
__noinline int is_member(u64 address)
{
	const struct events_shared *shared = shared_state();
	struct task_struct *task = (void *)address;
	struct ancestor_search search;

	if (!shared)
		return false;
	search = (struct ancestor_search){ &BPF_CORE_READ(task, cgroups, dfl_cgrp)->self,
					   shared->cgroup };
	bpf_loop(CGROUP_DEPTH_MAX, climb, &search, 0);
	return search.at && (u32)BPF_CORE_READ(task, tgid) != shared->owner;
}

/* It looks twice, or a move on another CPU meanwhile could be undone. Returns the verdict. */
__noinline int review_member(u64 address)
{
	u32 tid = BPF_CORE_READ((struct task_struct *)address, pid);
	struct events_shared *shared = shared_state();
	bool member = false;

	for (int look = 0; shared && tid && look < 2; look++)
		set_thread(shared->followed, tid, member = is_member(address));
	return member;
}

/*
 * Every new task comes by here, already in its cgroup. So a reused id loses its bit and exits need
 * no hook.
 */
SEC("tp_btf/task_newtask")
int new_task(u64 *arguments)
{
	struct task_struct *child = (void *)arguments[0];
	struct events_shared *shared = shared_state();

	if (shared && settings.follows_cgroup)
		review_member((u64)as_number(child));
	else if (shared)
		set_thread(shared->followed, child->pid,
			   has_thread(shared->followed, bpf_get_current_task_btf()->pid));
	return 0;
}

struct thread_walk {
	u64 head, at;
};

static long review_next_thread(u32 turn, struct thread_walk *walk)
{
	const struct list_head *last = (void *)walk->at;

	walk->at = (u64)BPF_CORE_READ(last, next);
	if (!walk->at || walk->at == walk->head)
		return 1;
	review_member((u64)kernel_container_of(walk->at, struct task_struct, thread_node));
	return 0;
}

/* It comes after the move, once for all the threads of a process. */
SEC("tp_btf/cgroup_attach_task")
int cgroup_move(u64 *arguments)
{
	struct task_struct *task = as_number((void *)arguments[2]);
	struct signal_struct *process = BPF_CORE_READ(task, signal);
	u64 head = (u64)process + bpf_core_field_offset(process->thread_head);

	bpf_loop(WISP_TIDS_MAX, review_next_thread, &(struct thread_walk){ head, head }, 0);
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
	if (settings.follows_cgroup)
		return review_member((u64)thread);
	if (question->args[1]) {
		shared->launcher = tid;
		shared->launcher_execs = BPF_CORE_READ(thread, self_exec_id);
	}
	set_thread(shared->followed, tid, true);
	return true;
}

#endif
