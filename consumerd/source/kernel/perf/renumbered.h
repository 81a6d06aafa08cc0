/* SPDX-License-Identifier: MIT */
/* Naming the exits of the calls in core/syscall.h, from perf's samples of their entries. */
#ifndef WISP_CONSUMERD_SOURCE_KERNEL_PERF_RENUMBERED_H
#define WISP_CONSUMERD_SOURCE_KERNEL_PERF_RENUMBERED_H

#include "consumerd/source/kernel/perf/tasks.h"

/*
 * Points @slots at the calls whose exits can be taken for one another's, if one of them has this
 * @number, and returns how many they are. To name any of them takes both ends of all.
 */
u32 renumbered_lookalikes(u32 number, const u16 **slots);

void renumbered_enter(struct tasks *tasks, u32 pid, u32 tid, u32 slot);
/* The slot of the call that ends, for an exit that the kernel gives as @slot. */
u32 renumbered_exit(struct tasks *tasks, u32 pid, u32 tid, u32 slot);

#endif
