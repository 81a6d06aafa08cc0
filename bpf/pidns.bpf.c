// SPDX-License-Identifier: MIT OR GPL-2.0
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>

#include "consumerd/source/kernel/perf/pidns_bpf.h"

#define KEEP_SAMPLE 1
#define PIDTYPE_TGID 1

/* As much of these as is needed. libbpf finds where the kernel has the members. */
struct ns_common {
	unsigned int inum;
} __attribute__((preserve_access_index));

struct pid_namespace {
	struct ns_common ns;
} __attribute__((preserve_access_index));

struct upid {
	int nr;
	struct pid_namespace *ns;
} __attribute__((preserve_access_index));

struct pid {
	unsigned int level;
	struct upid numbers[1];
} __attribute__((preserve_access_index));

struct signal_struct {
	struct pid *pids[PIDTYPE_TGID + 1];
} __attribute__((preserve_access_index));

struct task_struct {
	int pid;
	struct pid *thread_pid;
	struct signal_struct *signal;
} __attribute__((preserve_access_index));

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} outputs SEC(".maps");

static __always_inline struct upid *innermost(struct pid *pid)
{
	return (void *)pid + bpf_core_field_offset(pid->numbers) +
	       (__u64)BPF_CORE_READ(pid, level) * bpf_core_type_size(struct upid);
}

static __always_inline void tell(void *context, struct task_struct *task)
{
	struct upid *thread = innermost(BPF_CORE_READ(task, thread_pid));
	struct upid *process = innermost(BPF_CORE_READ(task, signal, pids[PIDTYPE_TGID]));
	struct pidns_ids notice = { BPF_CORE_READ(task, pid), BPF_CORE_READ(thread, nr),
				    BPF_CORE_READ(process, nr),
				    BPF_CORE_READ(thread, ns, ns.inum) };

	bpf_perf_event_output(context, &outputs, BPF_F_CURRENT_CPU, &notice, sizeof(notice));
}

SEC("tracepoint")
int on_current(void *context)
{
	tell(context, (void *)bpf_get_current_task());
	return KEEP_SAMPLE;
}

/* A fork's own record has only the child's number, and this comes a moment before it. */
SEC("raw_tracepoint")
int on_new_task(struct bpf_raw_tracepoint_args *context)
{
	tell(context, (void *)context->args[0]);
	return 0;
}

char licence[] SEC("license") = "Dual MIT/GPL";
