/* SPDX-License-Identifier: MIT */
/* The parser of /proc/PID/status. The caller owns the result, which holds no pointers. */
#ifndef WISP_COMMON_PROC_STATUS_H
#define WISP_COMMON_PROC_STATUS_H

#include <sys/types.h>

#include "core/port.h"

/* What the file lacks is 0, except where it says -1. */
struct proc_status {
	char state;
	s64 uid, gid; /* the real ones, as the caller's user namespace maps them; or -1 */
	u32 tgid;
	u32 vtid, vpid;	    /* in the thread's own pid namespace */
	u64 shared_pending; /* the mask of signals that are pending for the whole process */
	u64 voluntary_switches;
};

/* Returns false, and leaves @status alone, if the file cannot be read. */
bool proc_status_read(pid_t tid, struct proc_status *status);

#endif
