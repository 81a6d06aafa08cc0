/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * From a raw record to a ring. Most sites have one taker, which wants every hit and only moves
 * fields; the inline code here serves that without a call. All else goes out of line, to emit.c.
 */
#ifndef WISP_KMOD_EMIT_H
#define WISP_KMOD_EMIT_H

#include <linux/timex.h>

#include "core/ring_write.h"
#include "kmod/binding.h"
#include "kmod/nest.h"

/* What the functions that copy programs call find in `host`. */
struct wisp_hit {
	struct wisp_channel *channel;
	struct wisp_nest *nest;
};

/* Serves each of the site's bindings, whatever it asks for, then leaves the nest. */
void wisp_emit_fully(const struct wisp_site *site, struct wisp_nest *nest, const u8 *raw, u32 size);
void wisp_lose(struct wisp_channel *channel, long count);

/*
 * The usual outcome of wisp_plan_place(), from figures worked out in advance: a short header, in
 * the same sub-buffer. Returns false, with nothing done, for any other.
 */
static __always_inline bool wisp_emit_quickly(const struct wisp_binding *binding,
					      const struct wisp_nest *nest, const u8 *raw)
{
	const struct wisp_lane *lane = (void *)binding->lanes + nest->lane_offset;
	const struct wisp_step *steps = binding->recipe.steps;
	struct wisp_ring *ring = lane->ring;
	struct wisp_plan plan;
	u8 *out;

	wisp_plan_load(&plan, ring);
	plan.start = plan.last.head;
	plan.time = get_cycles();
	plan.long_header = false;
	if (unlikely((plan.time - plan.last.time) >> WISP_SHORT_TIME_BITS ||
		     (s64)(plan.start & binding->subbuf_mask) > binding->last_start))
		return false;
	out = lane->data + (plan.start & binding->data_mask);
	smp_wmb(); /* Barrier B. */
	out += wisp_plan_header(&plan, binding->recipe.id, out);
	wisp_copy_moves(&steps, raw, out);
	wisp_ring_commit(&plan, ring, binding->needs.output);
	return true;
}

static __always_inline void wisp_emit_inline(const struct wisp_site *site, struct wisp_nest *nest,
					     const void *raw, u32 size)
{
	const struct wisp_binding *binding = READ_ONCE(site->quick);

	if (likely(binding && wisp_emit_quickly(binding, nest, raw)))
		wisp_nest_leave(nest);
	else
		wisp_emit_fully(site, nest, raw, size);
}

#endif
