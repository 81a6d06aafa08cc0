/* SPDX-License-Identifier: MIT */
/* BPF programs that run just before perf takes a sample, and write to the same ring. */
#ifndef WISP_CONSUMERD_SOURCE_KERNEL_PERF_TRACEPOINT_BPF_H
#define WISP_CONSUMERD_SOURCE_KERNEL_PERF_TRACEPOINT_BPF_H

#include "core/port.h"

/* A map that states no size gets an entry for each CPU. NULL if the kernel will not have it. */
struct bpf_object *tracepoint_bpf_load(const void *file, size_t size, u32 cpus);

/* Returns a perf event that holds the program at that tracepoint, on every CPU. */
int tracepoint_bpf_attach(int program, u64 tracepoint, const char *what);

#endif
