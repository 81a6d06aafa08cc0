// SPDX-License-Identifier: MIT OR GPL-2.0
/* Writes a struct pidns_ids to perf's ring, ahead of the sample of a fork, an exec or an exit. */
#include "bpf/kernel.h"
#include "bpf/pidns.h"

MAP(outputs, PERF_EVENT_ARRAY, u32, u32, 0, 0);

static __always_inline struct upid *innermost(struct pid *pid)
{
	return (void *)pid + bpf_core_field_offset(pid->numbers) +
	       (u64)BPF_CORE_READ(pid, level) * bpf_core_type_size(struct upid);
}

static __always_inline void send_ids(void *context, struct task_struct *task)
{
	struct upid *thread = innermost(BPF_CORE_READ(task, thread_pid));
	struct upid *process = innermost(BPF_CORE_READ(task, signal, pids[PIDTYPE_TGID]));
	struct pidns_ids ids = { BPF_CORE_READ(task, pid), BPF_CORE_READ(thread, nr),
				 BPF_CORE_READ(process, nr), BPF_CORE_READ(thread, ns, ns.inum) };

	bpf_perf_event_output(context, &outputs, BPF_F_CURRENT_CPU, &ids, sizeof(ids));
}

SEC("tracepoint")
int on_current(void *context)
{
	send_ids(context, (void *)bpf_get_current_task());
	return KEEP_SAMPLE;
}

/* At task_newtask, just before sched_process_fork, whose record has only the child's id. */
SEC("raw_tracepoint")
int on_new_task(struct bpf_raw_tracepoint_args *context)
{
	send_ids(context, (void *)context->args[0]);
	return 0;
}
