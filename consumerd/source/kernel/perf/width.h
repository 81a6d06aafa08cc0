/* SPDX-License-Identifier: MIT */
/*
 * Whether a system call is a 32-bit one, from the registers in its sample. perf says which kind of
 * code made it, but on x86-64 any code can make a 32-bit call with `int 0x80`. The `syscall`
 * instruction gives itself away by leaving its return address in rcx, except under FRED.
 */
#ifndef WISP_CONSUMERD_SOURCE_KERNEL_PERF_WIDTH_H
#define WISP_CONSUMERD_SOURCE_KERNEL_PERF_WIDTH_H

#include "consumerd/capture/stacks.h"

/* For events without a stack's copy: asks for the registers that matter, and takes them. */
void width_ask_registers(struct perf_event_attr *attributes);
void width_take_registers(struct cursor *sample, struct stack_copy *user);

/* @replaced: the call has given the thread other registers than it came with. */
bool width_is_32(const struct stack_copy *user, bool replaced);

#endif
