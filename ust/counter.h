/* SPDX-License-Identifier: MIT */
/*
 * Reads a thread's perf counters without keeping a descriptor. A perf event lives as long as its
 * page is mapped, and that page says how to read it with rdpmc. Each thread owns its mappings.
 */
#ifndef WISP_UST_COUNTER_H
#define WISP_UST_COUNTER_H

#include "core/context.h"

#define COUNTER_UNAVAILABLE UINT64_MAX

/* @context is one from WISP_FIRST_MAPPED_CONTEXT on. */
u64 counter_read(u32 context);

#endif
