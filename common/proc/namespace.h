/* SPDX-License-Identifier: MIT */
/* The namespaces of running processes, and the ids that they have there. */
#ifndef WISP_COMMON_PROC_NAMESPACE_H
#define WISP_COMMON_PROC_NAMESPACE_H

#include <sys/stat.h>
#include <sys/types.h>

#include "core/port.h"

#define FIRST_PID_NAMESPACE 0xeffffffcU /* its inode, on every kernel */
#define FIRST_CGROUP_NAMESPACE 0xeffffffbU

/* The inode of a namespace such as "pid" or "user", or 0 if unknown. With @pid 0, the caller's. */
u32 process_namespace(pid_t pid, const char *kind);

/* Whether the caller's pids are other than the kernel's own. It fills in @namespace. */
bool processes_namespaced(struct stat *namespace);

/* By how many nanoseconds the caller's CLOCK_MONOTONIC and _RAW are ahead of the kernel's own. */
s64 time_namespace_offset(void);

/* The pid that a process has in its own namespace; @pid if unknown. */
pid_t process_inner_pid(pid_t pid);

/* In the thread's own pid namespace. */
struct proc_ids {
	u32 vtid, vpid, pid_ns;
};

/* Returns false, and leaves @ids alone, if the thread that had @tid @age ns ago is gone. */
bool proc_read_ids(u32 tid, u64 age, struct proc_ids *ids);

#endif
