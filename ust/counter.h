/* SPDX-License-Identifier: MIT */
/*
 * A thread's perf counters, without a descriptor: an event lives as long as its page is mapped,
 * and that page says how to read it with rdpmc. Each thread maps its own, until it ends.
 */
#ifndef WISP_UST_COUNTER_H
#define WISP_UST_COUNTER_H

#include "core/context.h"

#define COUNTER_UNAVAILABLE UINT64_MAX

/* @context is one from WISP_FIRST_MAPPED_CONTEXT on. */
u64 counter_read(u32 context);

#endif
