/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * Each CPU's scratch space for probes. A ring has one writer at a time, but an interrupt or an NMI
 * may hit a probe, and so may something that a probe calls. So each CPU has a short stack of
 * levels, each with its own scratch space and its own ring in every channel. A probe owns the top
 * one while it runs. Levels count probes in progress, not kinds of interrupt, so nearly all records
 * share level 0.
 */
#ifndef WISP_KMOD_SCRATCH_H
#define WISP_KMOD_SCRATCH_H

#include <linux/percpu.h>

#include "core/tally.h"

struct wisp_site;

struct wisp_scratch {
	struct wisp_scratch *deeper;
	unsigned long writer_offset; /* of its level's writer, in any struct wisp_cpu */
	u8 raw[WISP_RAW_MAX + WISP_FETCH_SLACK] __aligned(8);
	u8 output[sizeof(struct wisp_cell) + WISP_OUTPUT_MAX + 2 * WISP_FETCH_SLACK] __aligned(8);
	unsigned long frames[WISP_STACK_MAX];
};

DECLARE_PER_CPU(struct wisp_scratch *, wisp_free_scratch);

/*
 * Needs preemption off. Gives NULL when the CPU has no level left. Whoever interrupts between the
 * load and the store uses the same level, and is done with it before this goes on.
 */
static __always_inline struct wisp_scratch *wisp_scratch_enter(void)
{
	struct wisp_scratch *scratch = raw_cpu_read(wisp_free_scratch);

	if (likely(scratch))
		raw_cpu_write(wisp_free_scratch, scratch->deeper);
	barrier();
	return scratch;
}

/* The same, where no probe can be in progress. */
static __always_inline struct wisp_scratch *wisp_scratch_enter_first(void)
{
	struct wisp_scratch *scratch = raw_cpu_read(wisp_free_scratch);

	raw_cpu_write(wisp_free_scratch, scratch->deeper);
	barrier();
	return scratch;
}

static __always_inline void wisp_scratch_leave(struct wisp_scratch *scratch)
{
	barrier();
	raw_cpu_write(wisp_free_scratch, scratch);
}

int wisp_scratch_init(void);
void wisp_scratch_exit(void);

/* Offers a raw record to each of the site's bindings, then releases @scratch. */
void wisp_emit(const struct wisp_site *site, struct wisp_scratch *scratch, const void *raw,
	       u32 size);
/* For a hit that cannot be served: counts it as lost in each channel that is running. */
void wisp_miss(const struct wisp_site *site);

#endif
