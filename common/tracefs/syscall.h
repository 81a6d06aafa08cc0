/* SPDX-License-Identifier: MIT */
/*
 * System calls. Their numbers come from the kernel's headers at build time, and their arguments
 * from tracefs. Numbers that the headers lack make up the call named "unknown".
 */
#ifndef WISP_COMMON_TRACEFS_SYSCALL_H
#define WISP_COMMON_TRACEFS_SYSCALL_H

#include "common/tracefs/event.h"

#define SYSCALL_UNKNOWN (WISP_SYSCALLS - 1)

/*
 * Each @slot is a number, plus WISP_SYSCALLS for 32-bit callers. These give the name in the manual,
 * such as "stat", and the kernel's, such as "newstat"; NULL where there is no call.
 */
const char *syscall_manual_name(u32 slot);
const char *syscall_kernel_name(u32 slot);

/* The caller frees it. @kind is one of the three of system calls. */
char *syscall_event_name(u32 slot, enum wisp_site_kind kind);

/* Without @peek, pointers stay numbers. Gives -ENODATA for a late entry that cannot happen. */
int syscall_describe(int tracefs, u32 slot, enum wisp_site_kind kind, bool peek,
		     struct kernel_event *event);

#endif
