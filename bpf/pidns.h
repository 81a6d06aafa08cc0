/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* What bpf/pidns.bpf.c writes to perf's ring: a thread's ids in its own pid namespace. */
#ifndef WISP_BPF_PIDNS_H
#define WISP_BPF_PIDNS_H

#include "core/port.h"

/* The daemon tells it from the records of bpf/syscall.h by its size, which perf does not pad. */
struct pidns_ids {
	u32 tid; /* global */
	u32 vtid, vpid, pid_ns;
	u32 overflows; /* set by the daemon: how often a ring had been full when it read this */
};

#endif
