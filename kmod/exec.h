/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * If a string of a system call could not be read at its entry, the exit records the entry again, as
 * a "late entry". An exec that succeeds leaves nothing of its caller's registers or memory. So its
 * arguments are kept here from the entry, and its strings are read from the new program's stack.
 */
#ifndef WISP_KMOD_EXEC_H
#define WISP_KMOD_EXEC_H

#include "core/syscall.h"

/* At the entry of the current task's exec, which is @slot. It may find no room. */
void wisp_exec_keep(u32 slot, const struct wisp_raw_syscall *entry);
/* At its exit. Returns whether there is a late entry, and then fills in its arguments. */
bool wisp_exec_take(u32 slot, long result, struct wisp_raw_syscall *late);
/* Drops what was kept for execs whose exits were not seen. */
void wisp_exec_forget_all(void);

#endif
