/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * The members of the kernel's structs that the programs at tracepoints read. libbpf finds their
 * real offsets in the kernel's BTF, so a program that uses one does not load without that.
 */
#ifndef WISP_BPF_KERNEL_H
#define WISP_BPF_KERNEL_H

#include "bpf/program.h"

#include <bpf/bpf_core_read.h>

#define PIDTYPE_TGID 1
#define TS_COMPAT 2 /* in x86's thread_info.status, until after the exit's tracepoint */

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

/* Even the header of a raw record is longer on some kernels. */
struct trace_event_raw_sys_enter {
	long id;
	unsigned long args[6];
};

struct trace_event_raw_sys_exit {
	long id, ret;
};

struct pid_namespace {
	struct ns_common {
		unsigned int inum;
	} ns;
};

struct pid {
	unsigned int level;
	struct upid {
		int nr;
		struct pid_namespace *ns;
	} numbers[1];
};

struct task_struct {
	struct thread_info {
		u32 status;
	} thread_info;
	int pid;
	u64 self_exec_id;
	struct pid *thread_pid;
	struct signal_struct {
		struct pid *pids[PIDTYPE_TGID + 1];
	} * signal;
	struct mm_struct {
		unsigned long start_stack, env_end;
	} * mm;
};

#pragma clang attribute pop

#endif
