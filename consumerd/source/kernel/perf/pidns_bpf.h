/* SPDX-License-Identifier: MIT */
/*
 * A thread's ids in its own pid namespace, which perf does not give. A BPF program leaves them in
 * the ring as a notice, ahead of the sample of a fork, an exec or an exit. This header is the
 * program's too.
 */
#ifndef WISP_CONSUMERD_SOURCE_KERNEL_PERF_PIDNS_BPF_H
#define WISP_CONSUMERD_SOURCE_KERNEL_PERF_PIDNS_BPF_H

#include <linux/types.h>

/* Its size tells it from the syscall_bpf's notices and user copies, and is one that perf does not
 * pad. */
struct pidns_ids {
	__u32 tid; /* global */
	__u32 vtid, vpid, pid_ns;
	__u32 overflows; /* the daemon's count of them, when it takes the notice */
};

#ifndef __bpf__

#include "core/ioctl.h"

struct pidns_bpf;

/* NULL where this kernel, or this user, cannot run it. */
struct pidns_bpf *pidns_bpf_load(u32 cpus);
void pidns_bpf_free(struct pidns_bpf *ids);

/* @fd is that CPU's PERF_COUNT_SW_BPF_OUTPUT event. */
void pidns_bpf_output_to(struct pidns_bpf *ids, u32 cpu, int fd);
/* From now on, hits of that tracepoint come with notices, if the kernel allows. */
void pidns_bpf_attach(struct pidns_bpf *ids, const struct wisp_place *place);

void pidns_bpf_keep(struct pidns_bpf *ids, struct pidns_ids notice);
/* Gives a notice once. One from before a full ring may be of an earlier thread with that id. */
bool pidns_bpf_take(struct pidns_bpf *ids, u32 tid, u32 overflows, struct pidns_ids *notice);

#endif

#endif
