/* SPDX-License-Identifier: MIT */
/*
 * A thread's ids in its own pid namespace, which perf does not give. A BPF program leaves them in
 * the ring as a notice, ahead of the sample of a fork, an exec or an exit. This header is the
 * program's too.
 */
#ifndef WISP_CONSUMERD_SOURCE_KERNEL_PERF_IDS_H
#define WISP_CONSUMERD_SOURCE_KERNEL_PERF_IDS_H

#include <linux/types.h>

/* Its size tells it from the peeker's notices and parcels, and is one that perf does not pad. */
struct ids_notice {
	__u32 tid; /* global */
	__u32 vtid, vpid, pid_ns;
	__u32 overflows; /* the daemon's count of them, when it takes the notice */
};

#ifndef __bpf__

#include "core/ioctl.h"

struct ids;

/* NULL where this kernel, or this user, cannot run it. */
struct ids *ids_load(u32 cpus);
void ids_free(struct ids *ids);

/* @fd is that CPU's PERF_COUNT_SW_BPF_OUTPUT event. */
void ids_output_to(struct ids *ids, u32 cpu, int fd);
/* From now on, hits of that tracepoint come with notices, if the kernel allows. */
void ids_attach(struct ids *ids, const struct wisp_place *place);

void ids_keep(struct ids *ids, struct ids_notice notice);
/* Gives a notice once. One from before a full ring may be of an earlier thread with that id. */
bool ids_take(struct ids *ids, u32 tid, u32 overflows, struct ids_notice *notice);

#endif

#endif
