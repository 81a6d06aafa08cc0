/* SPDX-License-Identifier: MIT */
/* The parser of /proc/PID/stat. The caller owns the result, which holds no pointers. */
#ifndef WISP_COMMON_PROC_STAT_H
#define WISP_COMMON_PROC_STAT_H

#include <sys/types.h>

#include "core/port.h"

/* The fields have their names from proc(5). Times are in clock ticks. */
struct proc_stat {
	char name[72]; /* a kernel thread's may be longer than a comm */
	char state;
	bool kernel_thread;
	u32 ppid;
	u32 processor;
	u32 num_threads;
	u64 minflt, majflt;
	u64 utime, stime, cutime, cstime;
	u64 starttime; /* since boot */
	u64 vsize;     /* bytes */
	u64 rss;       /* pages */
	u64 delayacct_blkio_ticks;
};

/* Returns false, and leaves @stat alone, if @text is NULL, malformed or cut short. */
bool proc_stat_parse(const char *text, struct proc_stat *stat);

/* The same for a running thread. Its counts are its own, not the sums of its process. */
bool proc_stat_read(pid_t tid, struct proc_stat *stat);

#endif
