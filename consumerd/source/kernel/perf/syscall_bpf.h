/* SPDX-License-Identifier: MIT */
/*
 * The daemon's side of bpf/syscall.h: it loads the program that copies system calls' memory, tells
 * it what each call should read, and looks addresses up in the copies that it sends.
 */
#ifndef WISP_CONSUMERD_SOURCE_KERNEL_PERF_SYSCALL_BPF_H
#define WISP_CONSUMERD_SOURCE_KERNEL_PERF_SYSCALL_BPF_H

#include "bpf/syscall.h"

struct syscall_bpf;

/* NULL where this kernel, or this user, cannot run it. */
struct syscall_bpf *syscall_bpf_load(u32 cpus);
void syscall_bpf_free(struct syscall_bpf *bpf);

/* @fd is that CPU's PERF_COUNT_SW_BPF_OUTPUT event. */
int syscall_bpf_output_to(struct syscall_bpf *bpf, u32 cpu, int fd);
/* Whether changes of width may be missing from what that CPU's ring holds, with no sign of it. */
bool syscall_bpf_is_mute(const struct syscall_bpf *bpf, u32 cpu);
/* Runs it at tracepoint @id: raw_syscalls:sys_enter, or sys_exit. */
int syscall_bpf_attach(struct syscall_bpf *bpf, u64 id, bool exit);
/* Whether it reports the width at that end, from now until it is freed. */
bool syscall_bpf_reports_width(const struct syscall_bpf *bpf, bool exit);
/* Whether the entry of call @number must be seen, for what its exit will read. */
bool syscall_bpf_needs_entry(const struct syscall_bpf *bpf, u32 number);
/* Whether any call has asked for more than a structure, which is not worth slowing all calls. */
bool syscall_bpf_is_needed(const struct syscall_bpf *bpf);
/* Has call @number send what the recipes of its two ends will read. Either may be NULL. */
void syscall_bpf_set_call(struct syscall_bpf *bpf, u32 number, const struct wisp_recipe *entry,
			  const struct wisp_recipe *exit);

/* The copy's bytes from the read at @address, and how many bytes of it there are; or NULL. */
const void *user_copy_find(const struct user_copy *copy, u64 address, u32 *size);
/* The @size bytes at @address, which may lie inside a piece; or NULL. */
const void *user_copy_find_range(const struct user_copy *copy, u64 address, u32 size);

#endif
