/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * Nesting. A ring has one writer at a time, but an interrupt or an NMI may hit a probe, and so
 * may something that a probe calls. So each CPU has a short stack of nests, each with its own
 * scratch space and its own ring in every channel. A probe takes the top one while it runs.
 * Levels count probes in progress, not kinds of interrupt, so nearly all records share level 0.
 */
#ifndef WISP_KMOD_NEST_H
#define WISP_KMOD_NEST_H

#include <linux/percpu.h>

#include "core/copy.h"

struct wisp_site;

struct wisp_nest {
	struct wisp_nest *deeper;
	unsigned long lane_offset; /* of its level's lane, in any struct wisp_cpu */
	u8 raw[WISP_RAW_MAX + WISP_COPY_SLACK] __aligned(8);
	u8 output[WISP_OUTPUT_MAX + WISP_COPY_SLACK];
	unsigned long frames[WISP_STACK_MAX];
};

DECLARE_PER_CPU(struct wisp_nest *, wisp_free_nest);

/*
 * Needs preemption off. Gives NULL when the CPU has no nest left. Whoever interrupts between the
 * load and the store uses the same nest, and is done with it before this goes on.
 */
static __always_inline struct wisp_nest *wisp_nest_enter(void)
{
	struct wisp_nest *nest = raw_cpu_read(wisp_free_nest);

	if (likely(nest))
		raw_cpu_write(wisp_free_nest, nest->deeper);
	barrier();
	return nest;
}

/* The same, where no probe can be in progress. */
static __always_inline struct wisp_nest *wisp_nest_enter_first(void)
{
	struct wisp_nest *nest = raw_cpu_read(wisp_free_nest);

	raw_cpu_write(wisp_free_nest, nest->deeper);
	barrier();
	return nest;
}

static __always_inline void wisp_nest_leave(struct wisp_nest *nest)
{
	barrier();
	raw_cpu_write(wisp_free_nest, nest);
}

int wisp_nests_init(void);
void wisp_nests_exit(void);

/* Offers a raw record to each of the site's bindings, then leaves the nest. */
void wisp_emit(const struct wisp_site *site, struct wisp_nest *nest, const void *raw, u32 size);
/* For a hit that cannot be served: counts it as lost in each channel that is running. */
void wisp_miss(const struct wisp_site *site);

#endif
