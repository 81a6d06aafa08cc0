// SPDX-License-Identifier: MIT OR GPL-2.0
#include <linux/rculist.h>
#include <linux/sched/signal.h>
#include <linux/tracepoint.h>
#include <linux/vmalloc.h>

#include "kmod/compat.h"
#include "kmod/direct.h"
#include "kmod/follow.h"

static_assert(PID_MAX_LIMIT <= WISP_TIDS_MAX);

static LIST_HEAD(followers); /* RCU */
static struct tracepoint *new_task_tracepoint;

/*
 * Every new task comes by here, so a reused id loses its bit and exits need no hook. io_uring's
 * threads never reach sched_process_fork.
 */
static void on_new_task(void *unused, struct task_struct *child, unsigned long clone_flags)
{
	struct wisp_kernel_channel *channel;

	wisp_probe_begin();
	list_for_each_entry_lockless(channel, &followers, followers)
	{
		if (test_bit(current->pid, channel->followed))
			set_bit(child->pid, channel->followed);
		else if (test_bit(child->pid, channel->followed))
			clear_bit(child->pid, channel->followed);
	}
	wisp_probe_end();
}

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

int wisp_follow(struct wisp_kernel_channel *channel, unsigned long pid, bool launched)
{
	int error;

	if (!pid || pid >= WISP_TIDS_MAX)
		return -EINVAL;
	if (!channel->followed) {
		channel->followed = vzalloc(WISP_TIDS_MAX / BITS_PER_BYTE);
		if (!channel->followed)
			return -ENOMEM;
		list_add_rcu(&channel->followers, &followers);
	}
	error = mark_threads(channel, pid, launched);
	if (!error)
		wisp_channel_set_gate(channel, channel->gate | WISP_GATE_FOLLOWING);
	return error;
}

void wisp_follow_end(struct wisp_kernel_channel *channel)
{
	if (channel->followed)
		list_del_rcu(&channel->followers);
}

int wisp_follow_init(void)
{
	const int priority = TRACEPOINT_DEFAULT_PRIO + 1; /* ahead of the probes that record them */

	new_task_tracepoint = wisp_tracepoint_find("task_newtask");
	if (!new_task_tracepoint)
		return -ENOENT;
	return tracepoint_probe_register_prio(new_task_tracepoint, on_new_task, NULL, priority);
}

void wisp_follow_exit(void)
{
	tracepoint_probe_unregister(new_task_tracepoint, on_new_task, NULL);
}
