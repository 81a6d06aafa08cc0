/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * From a raw record to a ring. Most sites have one binding, which records every hit and only moves
 * fields; the fast path here does that without a call. All else goes to the slow path in emit.c.
 * The fast path may give up at any point, since nothing is visible before the commit.
 */
#ifndef WISP_KMOD_EMIT_H
#define WISP_KMOD_EMIT_H

#include <linux/timex.h>

#include "core/ring_write.h"
#include "kmod/binding.h"
#include "kmod/scratch.h"

/* As many of the longest as a record has room for. */
#define WISP_FAST_PATHS_MAX ((WISP_OUTPUT_MAX - WISP_FIXED_MAX) / WISP_STRING_SIZE)

/* The `host` of a struct wisp_fetch. */
struct wisp_hit {
	const struct wisp_binding *binding;
	struct wisp_scratch *scratch;
	struct task_struct *subject; /* whose process and credentials are asked for, or NULL */
};

/* Runs each of the site's bindings in full, then releases @scratch. */
void wisp_emit_slow(const struct wisp_site *site, struct wisp_scratch *scratch, const u8 *raw,
		    u32 size);

static __always_inline struct wisp_writer *wisp_writer_of(const struct wisp_binding *binding,
							  const struct wisp_scratch *scratch)
{
	return (void *)raw_cpu_ptr(binding->cpus) + scratch->writer_offset;
}

/*
 * The usual outcome of wisp_plan_place(), from figures worked out in advance: a short header, and
 * room in this sub-buffer for the most that the recipe can give. Returns false for any other.
 */
static __always_inline bool wisp_plan_usual(struct wisp_plan *plan,
					    const struct wisp_binding *binding, u64 now)
{
	plan->start = plan->last.head;
	plan->time = now;
	plan->long_header = false;
	return !((now - plan->last.time) >> WISP_SHORT_TIME_BITS) &&
	       (s64)(plan->start & binding->subbuf_mask) <= binding->last_start;
}

/* wisp_ring_begin(), for such a plan. */
static __always_inline u8 *wisp_begin_usual(const struct wisp_plan *plan,
					    const struct wisp_binding *binding,
					    const struct wisp_writer *writer)
{
	u8 *record = writer->open + (plan->start & binding->subbuf_mask);

	smp_wmb(); /* Barrier B. */
	return record + wisp_plan_header(plan, binding->recipe.id, record);
}

/* Returns where the fields end, or NULL if they are too long. */
static __always_inline u8 *wisp_fill(const struct wisp_binding *binding, struct wisp_fetch *fetch,
				     u8 *out)
{
	const struct wisp_step *steps = binding->task_moves;

	fetch->limit = out + WISP_OUTPUT_MAX;
	out = wisp_fetch_moves(&steps, (const u8 *)current, out);
	steps = binding->other_steps;
	out = wisp_fetch_moves(&steps, fetch->raw, out);
	return steps->kind == WISP_STEP_END ? out : wisp_fetch_run(fetch, steps, out);
}

/* Writes a record that is ready, wherever it has to go. Returns false if it is lost. */
bool wisp_record_bytes(const struct wisp_binding *binding, struct wisp_writer *writer,
		       const void *bytes, u32 size, struct wisp_plan *plan);

static __always_inline u8 wisp_interrupt_level(void)
{
	return in_nmi() ? 3 : in_hardirq() ? 2 : !!in_serving_softirq();
}

/*
 * Returns false, with nothing done, unless the plan is the usual one. At a @tracepoint the level of
 * interrupt may follow the moves, as it does in every wake-up.
 */
static __always_inline bool wisp_emit_fast(const struct wisp_binding *binding,
					   const struct wisp_scratch *scratch, const u8 *raw,
					   bool tracepoint)
{
	const struct wisp_writer *writer = wisp_writer_of(binding, scratch);
	const struct wisp_step *steps = binding->recipe.steps;
	struct wisp_ring *ring = writer->ring;
	struct wisp_plan plan;
	u8 *out;

	wisp_plan_load(&plan, ring);
	if (unlikely(!wisp_plan_usual(&plan, binding, get_cycles())))
		return false;
	out = wisp_fetch_moves(&steps, raw, wisp_begin_usual(&plan, binding, writer));
	if (tracepoint && binding->ends_with_fact)
		*out = wisp_interrupt_level();
	wisp_ring_commit(&plan, ring, binding->needs.output);
	return true;
}

/* The same for a system call's entry that has paths, unless one of them is hard to read. */
bool wisp_emit_with_paths(const struct wisp_binding *binding, const struct wisp_scratch *scratch,
			  const u8 *raw);

#endif
