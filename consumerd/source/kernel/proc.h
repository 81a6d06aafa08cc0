/* SPDX-License-Identifier: MIT */
/* What /proc says about a thread. */
#ifndef WISP_CONSUMERD_SOURCE_KERNEL_PROC_H
#define WISP_CONSUMERD_SOURCE_KERNEL_PROC_H

#include "common/proc/namespace.h"
#include "core/fetch.h"

struct proc_thread {
	char name[WISP_COMM_SIZE];
	char state;
	bool in_kernel; /* a kernel thread */
	u32 ppid;
	u32 cpu;
	u64 started; /* in clock ticks since the boot */
};

/* Leaves @thread alone, and returns false, if there is no such thread. */
bool proc_read_thread(u32 tid, struct proc_thread *thread);

#endif
