// SPDX-License-Identifier: MIT OR GPL-2.0
#include <linux/rculist.h>
#include <linux/sched/signal.h>
#include <linux/tracepoint.h>
#include <linux/vmalloc.h>

#include "kmod/direct.h"
#include "kmod/follow.h"

static_assert(PID_MAX_LIMIT <= WISP_TIDS_MAX);

DEFINE_PER_CPU(pid_t, wisp_child_pid);

static LIST_HEAD(followers); /* RCU */
static struct tracepoint *fork_tracepoint;

/* Every new task comes by here, so a reused id loses its bit and exits need no hook. */
static void on_fork(void *unused, struct task_struct *parent, struct task_struct *child)
{
	struct wisp_channel *channel;

	raw_cpu_write(wisp_child_pid, child->tgid);
	list_for_each_entry_lockless(channel, &followers, followers)
	{
		if (test_bit(parent->pid, channel->followed))
			set_bit(child->pid, channel->followed);
		else if (test_bit(child->pid, channel->followed))
			clear_bit(child->pid, channel->followed);
	}
}

static int mark_threads(struct wisp_channel *channel, pid_t pid, bool launched)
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

int wisp_follow(struct wisp_channel *channel, unsigned long pid, bool launched)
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

void wisp_follow_end(struct wisp_channel *channel)
{
	if (channel->followed)
		list_del_rcu(&channel->followers);
}

int wisp_follow_init(void)
{
	fork_tracepoint = wisp_tracepoint_find("sched_process_fork");
	if (!fork_tracepoint)
		return -ENOENT;
	/* Ahead of the probes that record the fork. */
	return tracepoint_probe_register_prio(fork_tracepoint, on_fork, NULL,
					      TRACEPOINT_DEFAULT_PRIO + 1);
}

void wisp_follow_exit(void)
{
	tracepoint_probe_unregister(fork_tracepoint, on_fork, NULL);
}
