// SPDX-License-Identifier: MIT OR GPL-2.0
/* The facts of core/copy.h. Preemption is off, which keeps what RCU guards in place. */
#include <linux/cgroup.h>
#include <linux/cred.h>
#include <linux/ipc_namespace.h>
#include <linux/pid_namespace.h>
#include <linux/time_namespace.h>
#include <linux/user_namespace.h>
#include <linux/utsname.h>
#include <net/net_namespace.h>

#include "kmod/emit.h"
#include "kmod/follow.h"

static struct task_struct *parent(void)
{
	return pid_alive(current) ? rcu_dereference_raw(current->real_parent) : &init_task;
}

/*
 * A thread that has been reaped still runs up to its last switch, without a namespace. Some
 * kernels' task_tgid_vnr() then follows a null pointer.
 */
static pid_t virtual_id(struct task_struct *task, enum pid_type type)
{
	struct pid_namespace *space = task_active_pid_ns(current);

	return space ? __task_pid_nr_ns(task, type, space) : 0;
}

static u64 user_id(kuid_t id, bool virtual)
{
	return from_kuid_munged(virtual ? current_user_ns() : &init_user_ns, id);
}

static u64 group_id(kgid_t id, bool virtual)
{
	return from_kgid_munged(virtual ? current_user_ns() : &init_user_ns, id);
}

static u64 credential(enum wisp_fact fact)
{
	const struct cred *cred = current_cred();
	bool virtual = fact >= WISP_FACT_VUID;

	switch (virtual ? fact - (WISP_FACT_VUID - WISP_FACT_UID) : fact) {
	case WISP_FACT_UID:
		return user_id(cred->uid, virtual);
	case WISP_FACT_EUID:
		return user_id(cred->euid, virtual);
	case WISP_FACT_SUID:
		return user_id(cred->suid, virtual);
	case WISP_FACT_GID:
		return group_id(cred->gid, virtual);
	case WISP_FACT_EGID:
		return group_id(cred->egid, virtual);
	default:
		return group_id(cred->sgid, virtual);
	}
}

#define NUMBER_OF(expression)                   \
	({                                      \
		__auto_type space = expression; \
		space ? space->ns.inum : 0;     \
	})

/* Zero for a task that has let go of its namespaces on its way out. */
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

static noinline u64 rarer_fact(enum wisp_fact fact)
{
	switch (fact) {
	case WISP_FACT_PPID:
		return parent()->tgid;
	case WISP_FACT_VPID:
		return virtual_id(current, PIDTYPE_TGID);
	case WISP_FACT_VTID:
		return virtual_id(current, PIDTYPE_PID);
	case WISP_FACT_VPPID:
		return virtual_id(parent(), PIDTYPE_TGID);
	case WISP_FACT_CHILD_PID:
		return raw_cpu_read(wisp_child_pid);
	case WISP_FACT_UID ... WISP_FACT_VSGID:
		return credential(fact);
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
	default:
		return 0;
	}
}

u64 wisp_host_fact(struct wisp_copy *copy, enum wisp_fact fact)
{
	if (fact == WISP_FACT_TID)
		return current->pid;
	return fact == WISP_FACT_PID ? current->tgid : rarer_fact(fact);
}

void wisp_host_procname(struct wisp_copy *copy, u8 *to)
{
	__builtin_memcpy(to, current->comm, WISP_COMM_SIZE);
}
