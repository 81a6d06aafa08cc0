/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * Direct probes: for the hot subsystems, functions generated from the kernel's own headers that
 * build the very record that tracefs describes. kmod/generate-direct writes a file for each.
 */
#ifndef WISP_KMOD_DIRECT_H
#define WISP_KMOD_DIRECT_H

#include <linux/types.h>

struct tracepoint;

struct wisp_direct_probe {
	void *function; /* takes the site, then the tracepoint's arguments; NULL if there is none */
	u32 raw_size;	/* without its strings and dynamic arrays */
};

/* @name is SYSTEM:EVENT. */
typedef struct wisp_direct_probe wisp_direct_finder(const char *name);

/* If not, the event has to go through perf; see kmod/bridge.c. */
bool wisp_direct_has(const char *name);

/* Most tracepoints are not exported, so they are found by name. */
struct tracepoint *wisp_tracepoint_find(const char *name);

#endif
