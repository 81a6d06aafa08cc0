/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The facts of core/fetch.h, as kmod/fact.c has them. A read through a null pointer gives 0. */
#ifndef WISP_BPF_EVENTS_FACT_H
#define WISP_BPF_EVENTS_FACT_H

#include "bpf/events/maps.h"

#define XA_NODE_TAG 2
#define XA_CHUNK_SIZE 64
#define PID_TREE_DEPTH 4 /* 22 bits, 6 at a time */
#define INLINE_EXTENTS 5
#define OVERFLOW_ID 65534
#define PREEMPT_MASK 0xff
#define SOFTIRQ_OFFSET 0x100

/*
 * BPF can name a per-CPU variable only on kernels with KALLSYMS_ALL. But the running task leads to
 * one, its CPU's run queue, and BTF says how far the others are from that.
 */
static __always_inline u64 this_cpu_word(struct task_struct *current, s64 distance)
{
	u64 run_queue = (u64)current->se.cfs_rq->rq;

	return kernel_word((void *)run_queue + distance);
}

static __always_inline u32 preempt_count(struct task_struct *current)
{
#ifdef __x86_64__
	return this_cpu_word(current, settings.preempt_count);
#else
	return current->thread_info.preempt_count;
#endif
}

static __always_inline u64 interrupt_level(struct task_struct *current)
{
	u32 count = preempt_count(current), hard = count >> settings.hardirq_shift & 0xff;

	if (bpf_core_field_exists(current->softirq_disable_cnt))
		count = current->softirq_disable_cnt;
	return hard > 0xf ? 3 : hard ? 2 : !!(count & SOFTIRQ_OFFSET);
}

/* x86 has moved the flag, but keeps its inverse in the top bit of the preemption count. */
static __always_inline bool needs_reschedule(struct task_struct *current)
{
#ifdef __x86_64__
	return !(this_cpu_word(current, settings.preempt_count) >>
			 (settings.hardirq_shift > 16 ? 63 : 31) &
		 1);
#else
	return current->thread_info.flags >> 1 & 1;
#endif
}

static __always_inline struct upid *upid_at(struct pid *pid, u64 level)
{
	return (void *)pid + bpf_core_field_offset(pid->numbers) +
	       level * bpf_core_type_size(struct upid);
}

static __always_inline u64 pid_level(struct task_struct *task)
{
	return BPF_CORE_READ(task, thread_pid, level);
}

static __always_inline struct pid_namespace *pid_namespace_at(struct task_struct *task, u64 level)
{
	struct upid *id = upid_at(BPF_CORE_READ(task, thread_pid), level);

	return BPF_CORE_READ(id, ns);
}

/* Or NULL. It walks the namespace's radix tree, since BPF has no function for this before 6.2. */
static __always_inline struct task_struct *thread_in(struct pid_namespace *space, u64 tid)
{
	u64 entry = (u64)BPF_CORE_READ(space, idr.idr_rt.xa_head);

	for (int depth = 0; depth < PID_TREE_DEPTH && entry & XA_NODE_TAG; depth++) {
		struct xa_node *node = (void *)entry - XA_NODE_TAG;
		u64 shift = BPF_CORE_READ(node, shift), index = tid >> shift;

		tid -= index << shift;
		entry = index < XA_CHUNK_SIZE ?
				kernel_word((void *)node + bpf_core_field_offset(node->slots) +
					    index * sizeof(void *)) :
				0;
	}
	entry = (u64)BPF_CORE_READ((struct pid *)entry, tasks[PIDTYPE_PID].first);
	return entry ? kernel_container_of(entry, struct task_struct, pid_links) : NULL;
}

/* Leaves the task that has this global id in `cursor[0]`: a global function returns only an int. */
__noinline int find_thread(struct event_hit *hit, u64 tid)
{
	if (!hit)
		return 0;
	/* It is kept, because a task that has been reaped still runs, and leads to no namespace. */
	if (!hit->first_namespace)
		hit->first_namespace = (u64)pid_namespace_at((void *)bpf_get_current_task(), 0);
	hit->cursor[0] = (u64)thread_in((void *)hit->first_namespace, tid);
	return 0;
}

/* The number that @pid has in the pid namespace of @viewer, or 0. */
static __always_inline u32 id_seen_by(struct task_struct *viewer, struct pid *pid)
{
	u64 level = pid_level(viewer);
	struct upid *id = upid_at(pid, level);

	if (!BPF_CORE_READ(viewer, thread_pid) || BPF_CORE_READ(pid, level) < level)
		return 0;
	return BPF_CORE_READ(id, nr);
}

static __always_inline struct pid *process_of(struct task_struct *task)
{
	return BPF_CORE_READ(task, signal, pids[PIDTYPE_TGID]);
}

/* Leaves them in `found`. A task that has been reaped has none. */
__noinline int find_inner_ids(struct event_hit *hit, u64 address)
{
	struct task_struct *task = (void *)address;
	struct pid *thread = BPF_CORE_READ(task, thread_pid);
	u64 level = BPF_CORE_READ(thread, level);
	struct upid *own = upid_at(thread, level), *leader = upid_at(process_of(task), level);

	if (hit)
		hit->found = (struct inner_ids){ thread ? BPF_CORE_READ(leader, nr) : 0,
						 BPF_CORE_READ(own, nr),
						 BPF_CORE_READ(own, ns, ns.inum) };
	return 0;
}

/* Of the thread whose id is the fetch's value. */
__noinline int thread_fact(struct event_hit *hit, u32 fact)
{
	struct task_struct *thread;

	if (!hit)
		return 0;
	find_thread(hit, hit->fetch.value);
	thread = (void *)hit->cursor[0];
	if (fact == WISP_FACT_THREAD_PID)
		return BPF_CORE_READ(thread, tgid);
	find_inner_ids(hit, (u64)thread);
	if (fact == WISP_FACT_THREAD_PID_NS)
		return hit->found.pid_ns;
	return fact == WISP_FACT_THREAD_VPID ? hit->found.vpid : hit->found.vtid;
}

/* The cursor has the id, the next extent, how many are left, and the result. */
static long try_extent(u32 turn, struct event_hit **hit)
{
	u64 *cursor = (*hit)->cursor;
	struct uid_gid_extent *extent = (void *)cursor[1];
	u32 offset = cursor[0] - BPF_CORE_READ(extent, lower_first);

	if (!cursor[2]--)
		return 1;
	cursor[1] += bpf_core_type_size(struct uid_gid_extent);
	if (offset >= BPF_CORE_READ(extent, count))
		return 0;
	cursor[3] = BPF_CORE_READ(extent, first) + offset;
	return 1;
}

/* As from_kuid_munged(). */
static __always_inline u32 map_id(struct event_hit *hit, u64 id, u64 map_address)
{
	struct uid_gid_map *map = (void *)map_address;

	hit->cursor[0] = id;
	hit->cursor[2] = BPF_CORE_READ(map, nr_extents);
	hit->cursor[1] = hit->cursor[2] > INLINE_EXTENTS ?
				 (u64)BPF_CORE_READ(map, forward) :
				 map_address + bpf_core_field_offset(map->extent);
	hit->cursor[3] = OVERFLOW_ID;
	repeat(try_extent, hit);
	return hit->cursor[3];
}

static __always_inline u32 credential(struct event_hit *hit, const struct cred *cred, u32 fact)
{
	bool virtual = fact >= WISP_FACT_VUID;
	struct user_namespace *space;
	u32 id;

	fact -= virtual * (WISP_FACT_VUID - WISP_FACT_UID);
	if (fact == WISP_FACT_UID)
		id = BPF_CORE_READ(cred, uid.val);
	else if (fact == WISP_FACT_EUID)
		id = BPF_CORE_READ(cred, euid.val);
	else if (fact == WISP_FACT_SUID)
		id = BPF_CORE_READ(cred, suid.val);
	else if (fact == WISP_FACT_GID)
		id = BPF_CORE_READ(cred, gid.val);
	else if (fact == WISP_FACT_EGID)
		id = BPF_CORE_READ(cred, egid.val);
	else
		id = BPF_CORE_READ(cred, sgid.val);
	if (!virtual)
		return id;
	space = BPF_CORE_READ(cred, user_ns);
	return map_id(hit, id,
		      (u64)space + (fact < WISP_FACT_GID ? bpf_core_field_offset(space->uid_map) :
							   bpf_core_field_offset(space->gid_map)));
}

/* The kernel may have been built without that kind. */
#define NAMESPACE_NUMBER(task, member)                                                             \
	({                                                                                         \
		__typeof__(*(task)->nsproxy->member) *space = NULL;                                \
		bpf_core_field_exists(space->ns) ? BPF_CORE_READ(task, nsproxy, member, ns.inum) : \
						   0;                                              \
	})

/*
 * Only a kprobe's registers say whether interrupts are on. And from Linux 7.0, the kernel keeps a
 * task from migrating while it runs a program at a raw tracepoint.
 */
static __always_inline u64 moment_fact(struct event_hit *hit, u32 fact)
{
	struct task_struct *current = bpf_get_current_task_btf();
	u64 level = interrupt_level(current), interruptible = level > 1 ? 0 : hit->interruptible;
	bool at_call = hit->kind != WISP_SITE_TRACEPOINT && hit->kind < WISP_SITE_KPROBE;

	switch (fact) {
	case WISP_FACT_INTERRUPT:
		return level;
	case WISP_FACT_INTERRUPTIBLE:
		return interruptible;
	case WISP_FACT_PREEMPTIBLE: /* but for the probe itself */
		return at_call || (preempt_count(current) << 1 >> 1) <= 1 ? interruptible : 0;
	case WISP_FACT_NEED_RESCHEDULE:
		return needs_reschedule(current);
	default:
		if (at_call || !current->migration_disabled)
			return 1;
		return hit->kind == WISP_SITE_TRACEPOINT && hit->is_direct &&
				       current->migration_disabled == 1 ?
			       WISP_FACT_UNKNOWN :
			       0;
	}
}

static __always_inline u64 task_fact(struct event_hit *hit, struct task_struct *task, u32 fact)
{
	struct task_struct *parent;

	switch (fact) {
	case WISP_FACT_PID:
		return BPF_CORE_READ(task, tgid);
	case WISP_FACT_TID:
		return BPF_CORE_READ(task, pid);
	case WISP_FACT_PPID:
		return BPF_CORE_READ(task, thread_pid) ? BPF_CORE_READ(task, real_parent, tgid) : 0;
	case WISP_FACT_VPID:
		return find_inner_ids(hit, (u64)task), hit->found.vpid;
	case WISP_FACT_VTID:
		return find_inner_ids(hit, (u64)task), hit->found.vtid;
	case WISP_FACT_VPPID:
		parent = BPF_CORE_READ(task, real_parent);
		return id_seen_by(task, process_of(parent));
	case WISP_FACT_UID ... WISP_FACT_VSGID:
		/* A subject's real credentials, not those that override them. */
		return credential(hit,
				  hit->subject ? BPF_CORE_READ(task, real_cred) :
						 BPF_CORE_READ(task, cred),
				  fact);
	case WISP_FACT_PRIO:
		return BPF_CORE_READ(task, prio) - MAX_RT_PRIO;
	case WISP_FACT_NICE:
		return BPF_CORE_READ(task, static_prio) - DEFAULT_PRIO;
	case WISP_FACT_CGROUP:
		return BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, id);
	case WISP_FACT_CGROUP_NS:
		return NAMESPACE_NUMBER(task, cgroup_ns);
	case WISP_FACT_IPC_NS:
		return NAMESPACE_NUMBER(task, ipc_ns);
	case WISP_FACT_MNT_NS:
		return NAMESPACE_NUMBER(task, mnt_ns);
	case WISP_FACT_NET_NS:
		return NAMESPACE_NUMBER(task, net_ns);
	case WISP_FACT_TIME_NS:
		return NAMESPACE_NUMBER(task, time_ns);
	case WISP_FACT_UTS_NS:
		return NAMESPACE_NUMBER(task, uts_ns);
	case WISP_FACT_PID_NS:
		return find_inner_ids(hit, (u64)task), hit->found.pid_ns;
	case WISP_FACT_USER_NS:
		return BPF_CORE_READ(task, cred, user_ns, ns.inum);
	case WISP_FACT_CPU:
		return bpf_get_smp_processor_id();
	case WISP_FACT_INTERRUPT ... WISP_FACT_MIGRATABLE:
		return moment_fact(hit, fact);
	default: /* the daemon fills in a counter */
		return 0;
	}
}

/* Leaves it in `cursor[0]`. */
__noinline int find_fact(struct event_hit *hit, u32 fact)
{
	if (hit)
		hit->cursor[0] =
			task_fact(hit, (void *)(hit->subject ?: bpf_get_current_task()), fact);
	return 0;
}

#endif
