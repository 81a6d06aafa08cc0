/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * The kernel addresses that a trace will need names for: a hash set that only grows. Once warm it
 * is only read, so CPUs share it without cost. An address that finds no slot goes unnamed.
 */
#ifndef WISP_CORE_CODE_SET_H
#define WISP_CORE_CODE_SET_H

#include "core/ioctl.h"

#ifdef __KERNEL__
#include <linux/atomic.h>
#else
#define cmpxchg __sync_val_compare_and_swap
#endif

#define WISP_CODE_PROBES 16

static __always_inline void wisp_code_add(u64 *slots, u64 address)
{
	u32 start = address * 0x9e3779b97f4a7c15ULL >> 40;

	for (u32 i = 0; i < WISP_CODE_PROBES; i++) {
		u64 *slot = &slots[(start + i) % WISP_CODE_SLOTS];
		u64 held = READ_ONCE(*slot) ?: cmpxchg(slot, 0, address);

		if (!held || held == address)
			return;
	}
}

#endif
