/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * What the daemon and bpf/syscall.bpf.c share. perf gives a system call's registers, but not the
 * memory that they point to. So the program runs just before perf takes its sample. It runs those
 * of the call's fetch steps that read memory, and writes what they read to the same ring, as a user
 * copy. The daemon then runs all the steps, and serves their reads from that copy.
 *
 * On x86-64 the program also tells 32-bit calls from 64-bit ones, which costs less than having perf
 * do it in each sample. When a call's entry or exit has another width than the last on its CPU, the
 * program first writes the width to the ring, as a u32. If that fails it tries again at the next
 * hit, and meanwhile the daemon must not trust the width that it has:
 *
 *   the ring was full                 PERF_RECORD_LOST comes before the one sample in doubt
 *   its CPU has been offline since    `mute` is set, until the CPU has a new ring
 */
#ifndef WISP_BPF_SYSCALL_H
#define WISP_BPF_SYSCALL_H

#include "core/ioctl.h"

#define SYSCALL_STEPS_MAX 12 /* two for each argument */

#ifdef __x86_64__
#define SYSCALL_REPORTS_WIDTH 1
#else
#define SYSCALL_REPORTS_WIDTH 0
#endif

enum syscall_width {
	SYSCALL_WIDTH_UNKNOWN,
	SYSCALL_WIDTH_32,
	SYSCALL_WIDTH_64
};

/* What the program has written to one CPU's ring. Each has a cache line. */
struct width_state {
	u32 width;
	u32 mute;
} __aligned(64);

/* The steps of one call. They run at its entry, unless there is a `peer`. */
struct syscall_reads {
	u32 step_count;
	u32 peer; /* the argument in which the call returns a socket's address, or 0 */
	struct wisp_step steps[SYSCALL_STEPS_MAX];
};

/* One read. */
struct user_copy_piece {
	u64 address;
	u32 size; /* of the bytes that follow */
} __packed;

struct user_copy {
	u32 size; /* of the pieces that follow */
	u32 late; /* it was made at the exit, because a read at the entry had failed */
	struct wisp_raw_syscall call; /* with the number that it had at its entry */
};

#endif
