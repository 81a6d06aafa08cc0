/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Facts about other threads than the current one. */
#ifndef WISP_KMOD_FACT_H
#define WISP_KMOD_FACT_H

#include <linux/sched.h>

/* By its global id, or NULL once it is reaped. It is good while preemption stays off. */
struct task_struct *wisp_find_thread(u32 tid);

#endif
