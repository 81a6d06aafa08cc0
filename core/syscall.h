/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * The calls whose exit does not say what they were. A successful exec leaves the number of execve,
 * in the new program's width, and a return from a signal leaves -1. Whoever names exits has to
 * remember these from their entries.
 */
#ifndef WISP_CORE_SYSCALL_H
#define WISP_CORE_SYSCALL_H

#include <asm/unistd.h>

#include "core/ioctl.h"

/* Each is a slot: a number, plus WISP_SYSCALLS for a 32-bit caller, which no one header has. */
#define WISP_COMPAT_EXECVE (WISP_SYSCALLS + 11)
#define WISP_COMPAT_SIGRETURN (WISP_SYSCALLS + 119)
#define WISP_COMPAT_RT_SIGRETURN (WISP_SYSCALLS + 173)
#ifdef __aarch64__
#define WISP_COMPAT_EXECVEAT (WISP_SYSCALLS + 387)
#else
#define WISP_COMPAT_EXECVEAT (WISP_SYSCALLS + 358)
#endif

#define WISP_EXEC_SLOTS __NR_execve, __NR_execveat, WISP_COMPAT_EXECVE, WISP_COMPAT_EXECVEAT
#define WISP_SIGRETURN_SLOTS __NR_rt_sigreturn, WISP_COMPAT_SIGRETURN, WISP_COMPAT_RT_SIGRETURN

static inline bool wisp_is_execveat(u32 slot)
{
	return slot == __NR_execveat || slot == WISP_COMPAT_EXECVEAT;
}

static inline bool wisp_is_exec(u32 slot)
{
	return slot == __NR_execve || slot == WISP_COMPAT_EXECVE || wisp_is_execveat(slot);
}

/*
 * For the late entry of an exec that has succeeded. The caller's memory is gone, but the new stack
 * has the count of arguments and then their list, and the path above all other strings.
 */
static inline void wisp_point_at_new_stack(struct wisp_raw_syscall *late, u32 slot, u64 start_stack,
					   u64 env_end)
{
	u64 *path = wisp_is_execveat(slot) ? &late->arguments[1] : &late->arguments[0];

	late->pointer_size = start_stack >> 32 ? sizeof(u64) : sizeof(u32);
	path[0] = env_end;
	path[1] = start_stack + late->pointer_size;
}

#endif
