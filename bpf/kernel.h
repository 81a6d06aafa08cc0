/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * The members of the kernel's structs that the programs for kernel events use. libbpf finds their
 * real offsets in the kernel's BTF, so those programs do not load without it.
 */
#ifndef WISP_BPF_KERNEL_H
#define WISP_BPF_KERNEL_H

#include "bpf/program.h"

#include <bpf/bpf_core_read.h>

#define PIDTYPE_PID 0
#define PIDTYPE_TGID 1
#define MAX_RT_PRIO 100
#define DEFAULT_PRIO 120

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct pt_regs {
#ifdef __x86_64__
	unsigned long bp, bx, r10, r9, r8, ax, cx, dx, si, di, orig_ax, ip, flags, sp;
#else
	u64 regs[31], pc, pstate, orig_x0;
	s32 syscallno;
#endif
};

struct ns_common {
	unsigned int inum;
};

#define NAMESPACE(name)              \
	struct name {                \
		struct ns_common ns; \
	}

struct nsproxy {
	NAMESPACE(cgroup_namespace) * cgroup_ns;
	NAMESPACE(ipc_namespace) * ipc_ns;
	NAMESPACE(mnt_namespace) * mnt_ns;
	NAMESPACE(net) * net_ns;
	NAMESPACE(time_namespace) * time_ns;
	NAMESPACE(uts_namespace) * uts_ns;
};

struct xa_node {
	unsigned char shift;
	void *slots[1];
};

struct pid_namespace {
	struct ns_common ns;
	struct idr {
		struct xarray {
			void *xa_head;
		} idr_rt;
	} idr;
};

struct hlist_node {
	struct hlist_node *next;
};

struct pid {
	unsigned int level;
	struct hlist_head {
		struct hlist_node *first;
	} tasks[1];
	struct upid {
		int nr;
		struct pid_namespace *ns;
	} numbers[1];
};

struct uid_gid_map {
	u32 nr_extents;
	struct uid_gid_extent {
		u32 first, lower_first, count;
	} extent[1], *forward;
};

struct user_namespace {
	struct ns_common ns;
	struct uid_gid_map uid_map, gid_map;
};

struct cred {
	struct {
		u32 val;
	} uid, euid, suid, gid, egid, sgid;
	struct user_namespace *user_ns;
};

struct cgroup {
	struct cgroup_subsys_state {
		struct cgroup_subsys_state *parent;
	} self;
	int level;
	struct kernfs_node {
		u64 id;
	} * kn;
};

struct list_head {
	struct list_head *next;
};

struct task_struct {
	struct thread_info {
		unsigned long flags;
		u32 status;	   /* x86 */
		u64 preempt_count; /* arm64 */
		u32 cpu;
	} thread_info;
	int pid, tgid, prio, static_prio, exit_state;
	int softirq_disable_cnt; /* PREEMPT_RT */
	unsigned short migration_disabled;
	char comm[16];
	u64 self_exec_id;
	struct task_struct *real_parent;
	struct pid *thread_pid;
	struct hlist_node pid_links[1];
	struct list_head thread_node;
	const struct cred *cred, *real_cred;
	struct nsproxy *nsproxy;
	struct css_set {
		struct cgroup *dfl_cgrp;
	} * cgroups;
	struct sched_entity {
		struct cfs_rq {
			struct rq *rq;
		} * cfs_rq;
	} se;
	struct signal_struct {
		struct pid *pids[PIDTYPE_TGID + 1];
		struct list_head thread_head;
	} * signal;
	struct mm_struct {
		unsigned long start_stack, env_end;
	} * mm;
	struct files_struct {
		struct fdtable {
			struct file {
				void *private_data;
			} * *fd;
		} * fdt;
	} * files;
};

struct trace_event_raw_sched_switch {
	char prev_comm[16], next_comm[16];
	int prev_pid, prev_prio, next_pid, next_prio;
	long prev_state;
};

struct trace_event_raw_sched_wakeup_template {
	char comm[16];
	int pid, prio, target_cpu;
};

struct trace_event_raw_irq_handler_entry {
	int irq;
	u32 __data_loc_name;
};

struct trace_event_raw_irq_handler_exit {
	int irq, ret;
};

struct trace_event_raw_softirq {
	unsigned int vec;
};

struct trace_event_raw_hrtimer_expire_entry {
	void *hrtimer, *function;
	s64 now;
};

struct trace_event_raw_hrtimer_class {
	void *hrtimer;
};

struct irqaction {
	const char *name;
};

struct hrtimer {
	void *function;
};

/* The way from a perf event to its kprobe. */
struct perf_event {
	struct trace_event_call *tp_event;
};

struct trace_probe_event {
	struct trace_event_call {
		int flags;
	} call;
	struct list_head probes;
};

struct trace_kprobe {
	struct kretprobe {
		struct kprobe {
			void *addr;
			unsigned long nmissed;
		} kp;
		int nmissed;
	} rp;
	unsigned long *nhit;
	struct trace_probe {
		struct list_head list;
	} tp;
};

struct bpf_array {
	void *pptrs[1];
};

#pragma clang attribute pop

#define kernel_container_of(pointer, type, member) \
	((type *)((void *)(pointer)-bpf_core_field_offset(((type *)0)->member)))

/* Gives 0 if the read fails. */
static __always_inline u64 kernel_word(const void *address)
{
	u64 word;

	bpf_probe_read_kernel(&word, sizeof(word), address);
	return word;
}

/* The verifier allows no arithmetic on some pointers, but forgets what a copy is. */
static __always_inline void *as_number(const void *pointer)
{
	return (void *)kernel_word(&pointer);
}

#endif
