// SPDX-License-Identifier: MIT OR GPL-2.0
#include <linux/cgroup.h>
#include <linux/rculist.h>
#include <linux/sched/signal.h>
#include <linux/tracepoint.h>
#include <linux/vmalloc.h>

#include "kmod/compat.h"
#include "kmod/direct.h"
#include "kmod/follow.h"

static_assert(PID_MAX_LIMIT <= WISP_TIDS_MAX);

static LIST_HEAD(followers); /* RCU */

/* The daemon is left out, since its own events would cause more of them. */
static bool is_member(const struct wisp_kernel_channel *channel, struct task_struct *task)
{
#ifdef CONFIG_CGROUPS
	for (struct cgroup *group = rcu_dereference_raw(task->cgroups)->dfl_cgrp; group;
	     group = cgroup_parent(group))
		if (cgroup_id(group) == channel->cgroup)
			return task->tgid != channel->owner;
#endif
	return false;
}

static void set_followed(struct wisp_kernel_channel *channel, pid_t tid, bool followed)
{
	if (followed != test_bit(tid, channel->followed))
		assign_bit(tid, channel->followed, followed);
}

/* It looks again, or a move on another CPU meanwhile could be undone. */
static void review_member(struct wisp_kernel_channel *channel, struct task_struct *task)
{
	bool member;

	do {
		member = is_member(channel, task);
		set_followed(channel, task->pid, member);
		smp_mb(); /* Pairs with itself. */
	} while (member != is_member(channel, task));
}

/*
 * Every new task comes by here, already in its cgroup. So a reused id loses its bit and exits need
 * no hook. io_uring's threads never reach sched_process_fork.
 */
static void on_new_task(void *unused, struct task_struct *child, unsigned long clone_flags)
{
	struct wisp_kernel_channel *channel;

	wisp_probe_begin();
	list_for_each_entry_lockless(channel, &followers, followers)
	{
		if (channel->cgroup)
			review_member(channel, child);
		else
			set_followed(channel, child->pid,
				     test_bit(current->pid, channel->followed));
	}
	wisp_probe_end();
}

/* It comes after the move, once for all the threads of a process. */
static void on_cgroup_move(void *unused, struct cgroup *to, const char *path,
			   struct task_struct *task, bool whole_process)
{
	struct wisp_kernel_channel *channel;
	struct task_struct *thread;

	wisp_probe_begin();
	rcu_read_lock();
	smp_mb(); /* Pairs with review_member(). */
	list_for_each_entry_lockless(channel, &followers, followers)
	{
		if (channel->cgroup && pid_alive(task))
			for_each_thread(task, thread) review_member(channel, thread);
	}
	rcu_read_unlock();
	wisp_probe_end();
}

static struct {
	const char *name;
	void *probe;
	struct tracepoint *tracepoint; /* while it is hooked */
} hooks[] = { { "task_newtask", on_new_task }, { "cgroup_attach_task", on_cgroup_move } };

static int mark_threads(struct wisp_kernel_channel *channel, pid_t pid, bool launched)
{
	struct task_struct *process, *thread;

	rcu_read_lock();
	process = pid_task(find_vpid(pid), PIDTYPE_PID);
	if (process) {
		channel->launcher = launched ? process->pid : 0;
		channel->launcher_execs = process->self_exec_id;
		for_each_thread(process, thread) set_bit(thread->pid, channel->followed);
	}
	rcu_read_unlock();
	return process ? 0 : -ESRCH;
}

static int start_following(struct wisp_kernel_channel *channel, u64 cgroup)
{
	if (channel->followed)
		return cgroup || channel->cgroup ? -EBUSY : 0;
	channel->followed = vzalloc(WISP_TIDS_MAX / BITS_PER_BYTE);
	if (!channel->followed)
		return -ENOMEM;
	channel->cgroup = cgroup;
	list_add_rcu(&channel->followers, &followers);
	return 0;
}

int wisp_follow(struct wisp_kernel_channel *channel, unsigned long pid, bool launched)
{
	int error = pid && pid < WISP_TIDS_MAX ? start_following(channel, 0) : -EINVAL;

	error = error ?: mark_threads(channel, pid, launched);
	if (!error)
		wisp_channel_set_gate(channel, channel->gate | WISP_GATE_FOLLOWING);
	return error;
}

int wisp_follow_cgroup(struct wisp_kernel_channel *channel, u64 id)
{
	struct task_struct *process, *thread;
	int error = id && IS_ENABLED(CONFIG_CGROUPS) ? start_following(channel, id) : -EINVAL;

	if (error)
		return error;
	smp_mb(); /* A task that the hooks have missed is in its place by now. */
	rcu_read_lock();
	for_each_process_thread(process, thread) review_member(channel, thread);
	rcu_read_unlock();
	wisp_channel_set_gate(channel, channel->gate | WISP_GATE_FOLLOWING);
	return 0;
}

void wisp_follow_end(struct wisp_kernel_channel *channel)
{
	if (channel->followed)
		list_del_rcu(&channel->followers);
}

int wisp_follow_init(void)
{
	const int priority = TRACEPOINT_DEFAULT_PRIO + 1; /* ahead of the probes that record them */

	for (int i = 0; i < (IS_ENABLED(CONFIG_CGROUPS) ? ARRAY_SIZE(hooks) : 1); i++) {
		struct tracepoint *found = wisp_tracepoint_find(hooks[i].name);
		int error = found ? tracepoint_probe_register_prio(found, hooks[i].probe, NULL,
								   priority) :
				    -ENOENT;

		if (error) {
			wisp_follow_exit();
			return error;
		}
		hooks[i].tracepoint = found;
	}
	return 0;
}

void wisp_follow_exit(void)
{
	for (int i = 0; i < ARRAY_SIZE(hooks); i++)
		if (hooks[i].tracepoint)
			tracepoint_probe_unregister(hooks[i].tracepoint, hooks[i].probe, NULL);
}
