/* SPDX-License-Identifier: MIT */
/*
 * perf gives a system call's registers but not what they point to. So a small BPF program runs just
 * before perf takes its sample, and leaves the caller's memory in the same ring, as a parcel.
 * This header is the program's too.
 *
 * On x86-64 it also tells 32-bit calls from 64-bit ones, which costs less than having perf do it in
 * each sample. When a call's entry or exit has another width than the last on its CPU, the program
 * first leaves a notice in the ring: the width, as a __u32. A notice that fails is tried again at
 * the next hit, and meanwhile no sample may be named:
 *
 *   the ring was full                 PERF_RECORD_LOST comes before the one sample in doubt
 *   its CPU has been offline since    the program is mute, until the CPU has a new ring
 */
#ifndef WISP_CONSUMERD_SOURCE_KERNEL_PERF_SYSCALL_BPF_H
#define WISP_CONSUMERD_SOURCE_KERNEL_PERF_SYSCALL_BPF_H

#include <linux/types.h>

#define PEEK_CALLS 512
#define PEEK_STRING_MAX 4097 /* one more than is recorded, to tell when a string goes on */
#define PEEK_STRINGS_MAX 128
#define PEEK_SOCKET_MAX 110
#define PEEK_PIECES_MAX 16384 /* bytes */

#ifdef __x86_64__
#define PEEK_TELLS_WIDTH 1
#else
#define PEEK_TELLS_WIDTH 0
#endif

enum syscall_width {
	SYSCALL_WIDTH_UNKNOWN,
	SYSCALL_WIDTH_32,
	SYSCALL_WIDTH_64
};

/* What the program has told one CPU's ring. Each has a cache line. */
struct peek_teller {
	__u32 width;
	__u32 mute;
} __attribute__((aligned(64)));

/* For one call: a bit for each argument that points to such a thing. */
struct peek_rule {
	__u8 string, strings, socket, structure; /* at its entry */
	__u8 structure_size;
	__u8 peer; /* at its exit: a socket's address, with a pointer to the size after it */
};

struct peek_piece {
	__u64 address;
	__u32 size; /* of the bytes that follow */
} __attribute__((packed));

/* Pieces follow it. */
struct user_copy {
	__u32 size; /* of the pieces */
	__u8 late;  /* made at the exit, since the entry had a fault */
	__u8 faulted;
	__u16 pointer_size; /* in a list of strings */
	__s64 number;	    /* as the call began */
	__u64 arguments[6];
	__s64 room; /* with a `peer`: in its buffer, as the entry saw it; or -1 */
};

#ifndef __bpf__

#include "core/recipe.h"

struct syscall_bpf;

/* NULL where this kernel, or this user, cannot run it. */
struct syscall_bpf *syscall_bpf_load(u32 cpus);
void syscall_bpf_free(struct syscall_bpf *syscall_bpf);

/* @fd is that CPU's PERF_COUNT_SW_BPF_OUTPUT event. */
int syscall_bpf_output_to(struct syscall_bpf *syscall_bpf, u32 cpu, int fd);
/* Whether notices are missing, with no sign of it, from what that CPU's ring held before now. */
bool syscall_bpf_is_mute(const struct syscall_bpf *syscall_bpf, u32 cpu);
/* Runs it at tracepoint @id: raw_syscalls:sys_enter, or sys_exit. */
int syscall_bpf_attach(struct syscall_bpf *syscall_bpf, u64 id, bool exit);
/* Whether it leaves notices at that end, from now until it is freed. */
bool syscall_bpf_reports_width(const struct syscall_bpf *syscall_bpf, bool exit);
/* Whether the entry of call @number must be seen, for what its exit will read. */
bool syscall_bpf_needs_entry(const struct syscall_bpf *syscall_bpf, u32 number);
/* Whether any call has asked for more than a structure, which is not worth slowing all calls. */
bool syscall_bpf_is_needed(const struct syscall_bpf *syscall_bpf);
/* Has call @number send what the recipes of its two ends will read. Either may be NULL. */
void syscall_bpf_set_call(struct syscall_bpf *syscall_bpf, u32 number,
			  const struct wisp_recipe *entry, const struct wisp_recipe *exit);

/* The parcel's copy of the memory at @address, and how many bytes of it there are; or NULL. */
const void *user_copy_find(const struct user_copy *user_copy, u64 address, u32 *size);
/* Its copy of the @size bytes at @address, which may lie inside a piece; or NULL. */
const void *user_copy_find_range(const struct user_copy *user_copy, u64 address, u32 size);

#endif

#endif
