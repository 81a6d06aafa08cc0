// SPDX-License-Identifier: MIT OR GPL-2.0
/* The facts of core/fetch.h. Preemption is off, which keeps what RCU guards in place. */
#include <linux/cgroup.h>
#include <linux/cred.h>
#include <linux/ipc_namespace.h>
#include <linux/pid_namespace.h>
#include <linux/time_namespace.h>
#include <linux/user_namespace.h>
#include <linux/utsname.h>
#include <net/net_namespace.h>

#include "kmod/emit.h"
#include "kmod/fact.h"

struct task_struct *wisp_find_thread(u32 tid)
{
	struct task_struct *task;

	if (tid == current->pid)
		return pid_alive(current) ? current : NULL;
	rcu_read_lock();
	task = pid_task(find_pid_ns(tid, &init_pid_ns), PIDTYPE_PID);
	rcu_read_unlock();
	return task;
}

static struct task_struct *parent(void)
{
	return pid_alive(current) ? rcu_dereference_raw(current->real_parent) : &init_task;
}

/*
 * A thread that has been reaped still runs up to its last switch, without a namespace. Some
 * kernels' task_tgid_vnr() then follows a null pointer.
 */
static pid_t virtual_id(struct task_struct *viewer, struct task_struct *task, enum pid_type type)
{
	struct pid_namespace *space = task_active_pid_ns(viewer);

	return space ? __task_pid_nr_ns(task, type, space) : 0;
}

static u64 credential(const struct cred *cred, enum wisp_fact fact)
{
	bool virtual = fact >= WISP_FACT_VUID;
	struct user_namespace *space = virtual ? cred->user_ns : &init_user_ns;

	switch (virtual ? fact - (WISP_FACT_VUID - WISP_FACT_UID) : fact) {
	case WISP_FACT_UID:
		return from_kuid_munged(space, cred->uid);
	case WISP_FACT_EUID:
		return from_kuid_munged(space, cred->euid);
	case WISP_FACT_SUID:
		return from_kuid_munged(space, cred->suid);
	case WISP_FACT_GID:
		return from_kgid_munged(space, cred->gid);
	case WISP_FACT_EGID:
		return from_kgid_munged(space, cred->egid);
	default:
		return from_kgid_munged(space, cred->sgid);
	}
}

#define NUMBER_OF(expression)                   \
	({                                      \
		__auto_type space = expression; \
		space ? space->ns.inum : 0;     \
	})

/* Zero for a task that is exiting and has dropped its namespaces. */
static u64 namespace_number(enum wisp_fact fact)
{
	const struct nsproxy *spaces = current->nsproxy;

	if (!spaces)
		return 0;
	switch (fact) {
	case WISP_FACT_CGROUP_NS:
		return NUMBER_OF(spaces->cgroup_ns);
	case WISP_FACT_IPC_NS:
		return NUMBER_OF(spaces->ipc_ns);
	case WISP_FACT_MNT_NS: /* a private structure, which starts with the common part */
		return ((const struct ns_common *)spaces->mnt_ns)->inum;
	case WISP_FACT_NET_NS:
		return NUMBER_OF(spaces->net_ns);
	case WISP_FACT_PID_NS:
		return NUMBER_OF(task_active_pid_ns(current));
	case WISP_FACT_TIME_NS:
		return NUMBER_OF(spaces->time_ns);
	case WISP_FACT_USER_NS:
		return NUMBER_OF(current_user_ns());
	default:
		return NUMBER_OF(spaces->uts_ns);
	}
}

static u64 thread_fact(struct task_struct *thread, enum wisp_fact fact)
{
	if (!thread)
		return 0;
	if (fact == WISP_FACT_THREAD_PID)
		return thread->tgid;
	if (fact == WISP_FACT_THREAD_PID_NS)
		return NUMBER_OF(task_active_pid_ns(thread));
	return virtual_id(thread, thread,
			  fact == WISP_FACT_THREAD_VTID ? PIDTYPE_PID : PIDTYPE_TGID);
}

static noinline u64 rarer_fact(const struct wisp_fetch *fetch, enum wisp_fact fact)
{
	const struct wisp_hit *hit = fetch->host;
	struct task_struct *subject = hit->subject, *task = subject ?: current;

	switch (fact) {
	case WISP_FACT_PPID:
		return parent()->tgid;
	case WISP_FACT_VPID:
		return virtual_id(task, task, PIDTYPE_TGID);
	case WISP_FACT_VTID:
		return virtual_id(task, task, PIDTYPE_PID);
	case WISP_FACT_VPPID:
		return virtual_id(current, parent(), PIDTYPE_TGID);
	case WISP_FACT_UID ... WISP_FACT_VSGID:
		/* A subject's real credentials, not those that override them. */
		return credential(
			subject ? rcu_dereference_raw(subject->real_cred) : current_cred(), fact);
	case WISP_FACT_PRIO:
		return current->prio - MAX_RT_PRIO;
	case WISP_FACT_NICE:
		return task_nice(current);
#ifdef CONFIG_CGROUPS
	case WISP_FACT_CGROUP:
		return cgroup_id(rcu_dereference_raw(current->cgroups)->dfl_cgrp);
#endif
	case WISP_FACT_CGROUP_NS ... WISP_FACT_UTS_NS:
		return namespace_number(fact);
	case WISP_FACT_CPU:
		return raw_smp_processor_id();
	case WISP_FACT_INTERRUPT:
		return wisp_interrupt_level();
	case WISP_FACT_INTERRUPTIBLE:
		return !irqs_disabled();
	case WISP_FACT_PREEMPTIBLE: /* but for the probe itself */
		return preempt_count() == PREEMPT_DISABLE_OFFSET && !irqs_disabled();
	case WISP_FACT_NEED_RESCHEDULE:
		return need_resched();
	case WISP_FACT_MIGRATABLE:
		return !current->migration_disabled;
	case WISP_FACT_THREAD_PID ... WISP_FACT_THREAD_PID_NS:
		return thread_fact(wisp_find_thread(fetch->value), fact);
	default:
		return 0;
	}
}

u64 wisp_host_fact(struct wisp_fetch *fetch, enum wisp_fact fact)
{
	const struct wisp_hit *hit = fetch->host;
	const struct task_struct *task = hit->subject ?: current;

	if (fact == WISP_FACT_TID)
		return task->pid;
	return fact == WISP_FACT_PID ? task->tgid : rarer_fact(fetch, fact);
}

void wisp_host_procname(struct wisp_fetch *fetch, u8 *to)
{
	__builtin_memcpy(to, current->comm, WISP_COMM_SIZE);
}
