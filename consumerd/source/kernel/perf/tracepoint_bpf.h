/* SPDX-License-Identifier: MIT */
/* BPF programs that run just before perf takes a sample, and write to the same ring. */
#ifndef WISP_CONSUMERD_SOURCE_KERNEL_PERF_TRACEPOINT_BPF_H
#define WISP_CONSUMERD_SOURCE_KERNEL_PERF_TRACEPOINT_BPF_H

#include "core/port.h"

/* Returns a perf event that holds the program at that tracepoint, on every CPU. */
int tracepoint_bpf_attach(int program, u64 tracepoint, const char *what);

#endif
