/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Every difference between kernels. Each is told by what the headers define, not by a version. */
#ifndef WISP_KMOD_COMPAT_H
#define WISP_KMOD_COMPAT_H

#include <linux/compat.h>
#include <linux/tracepoint.h>

/* Under SRCU any tracepoint's probe can be preempted, and outlast a grace period of RCU. */
#ifdef WISP_TRACEPOINTS_UNDER_SRCU
#define wisp_probe_begin() preempt_disable_notrace()
#define wisp_probe_end() preempt_enable_notrace()
#define wisp_await_preempted_probes() tracepoint_synchronize_unregister()
#else
#define wisp_probe_begin() barrier()
#define wisp_probe_end() barrier()
#define wisp_await_preempted_probes() barrier()
#endif

/* Where system calls have a kind of tracepoint of their own, its probes can be preempted. */
#ifdef DECLARE_TRACE_SYSCALL
#define wisp_syscall_probe_begin() preempt_disable_notrace()
#define wisp_syscall_probe_end() preempt_enable_notrace()
#else
#define wisp_syscall_probe_begin() barrier()
#define wisp_syscall_probe_end() barrier()
#endif

/* x32 calls have numbers of their own, so x86 need not test for them. */
#ifdef CONFIG_X86
#define wisp_in_32_bit_call() in_ia32_syscall()
#else
#define wisp_in_32_bit_call() in_compat_syscall()
#endif

/* Above the address, arm64 may sign a saved return address. */
#ifdef CONFIG_ARM64
#define wisp_user_code_address(saved) ((saved) & (TASK_SIZE_64 - 1))
#else
#define wisp_user_code_address(saved) (saved)
#endif

#endif
