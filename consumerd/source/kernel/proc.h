/* SPDX-License-Identifier: MIT */
/* What /proc says about a thread. */
#ifndef WISP_CONSUMERD_SOURCE_KERNEL_PROC_H
#define WISP_CONSUMERD_SOURCE_KERNEL_PROC_H

#include "core/copy.h"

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

/* In the thread's own pid namespace. */
struct proc_ids {
	u32 vtid, vpid, pid_ns;
};

/* The same, also if the thread is not the one that had this id @age nanoseconds ago. */
bool proc_read_ids(u32 tid, u64 age, struct proc_ids *ids);

#endif
