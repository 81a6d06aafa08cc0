/* SPDX-License-Identifier: MIT */
/*
 * A thread's ids in its own pid namespace, which perf does not give. bpf/pidns.bpf.c writes them to
 * the ring ahead of the sample of a fork, an exec or an exit. This loads that program, and keeps
 * each record of ids until its sample asks for it.
 */
#ifndef WISP_CONSUMERD_SOURCE_KERNEL_PERF_PIDNS_BPF_H
#define WISP_CONSUMERD_SOURCE_KERNEL_PERF_PIDNS_BPF_H

#include "bpf/pidns.h"
#include "core/ioctl.h"

struct pidns_bpf;

/* NULL where this kernel, or this user, cannot run it. */
struct pidns_bpf *pidns_bpf_load(u32 cpus);
void pidns_bpf_free(struct pidns_bpf *ids);

/* @fd is that CPU's PERF_COUNT_SW_BPF_OUTPUT event. */
void pidns_bpf_output_to(struct pidns_bpf *ids, u32 cpu, int fd);
/* From now on, hits of that tracepoint come with ids, if the kernel allows. */
void pidns_bpf_attach(struct pidns_bpf *ids, const struct wisp_place *place);

void pidns_bpf_keep(struct pidns_bpf *ids, struct pidns_ids found);
/* Gives them once. Not those from before a full ring, which may be an earlier thread's. */
bool pidns_bpf_take(struct pidns_bpf *ids, u32 tid, u32 overflows, struct pidns_ids *found);

#endif
