/* SPDX-License-Identifier: MIT */
/*
 * A session's clock, as a program reads it. The program's own idea of CLOCK_MONOTONIC may differ
 * from the daemon's, through a time namespace or a preload such as faketime.
 */
#ifndef WISP_UST_CLOCK_H
#define WISP_UST_CLOCK_H

#include "core/cycles.h"
#include "core/shm.h"

/* Before the first reading. */
void clock_set_up(void);

/* In nanoseconds, as it is outside any time namespace. */
u64 clock_monotonic(void);

static __always_inline u64 clock_of_channel(const struct wisp_shm_channel *channel, bool cycles)
{
	return cycles ? wisp_cycles() : clock_monotonic() + channel->monotonic_offset;
}

#endif
