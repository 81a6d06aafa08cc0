/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * From a raw record to a ring. The usual record, of a channel that takes everything and a recipe
 * of moves alone, is written by the inline code here. All else goes out of line, to emit.c.
 */
#ifndef WISP_KMOD_EMIT_H
#define WISP_KMOD_EMIT_H

#include <linux/ktime.h>
#include <linux/rculist.h>
#include <linux/timex.h>

#include "core/ring_write.h"
#include "kmod/binding.h"
#include "kmod/nest.h"

/* What the functions that copy programs call find in `host`. */
struct wisp_hit {
	struct wisp_channel *channel;
	struct wisp_nest *nest;
};

void wisp_emit_slowly(const struct wisp_binding *binding, struct wisp_nest *nest, const u8 *raw,
		      u32 size);
/* From a task, past the channel's gate. Gives -ENOBUFS or -EMSGSIZE, and counts no loss. */
int wisp_emit_own(const struct wisp_binding *binding, const u8 *raw, u32 size);
void wisp_lose(struct wisp_channel *channel, long count);

static __always_inline u64 wisp_now(const struct wisp_channel *channel)
{
	return likely(channel->cycles) ? get_cycles() : ktime_get_mono_fast_ns();
}

/* Returns false, with nothing done, unless the record is the usual kind in every way. */
static __always_inline bool wisp_emit_quickly(const struct wisp_binding *binding,
					      const struct wisp_nest *nest, const u8 *raw)
{
	const struct wisp_channel *channel = binding->channel;
	const struct wisp_step *steps = binding->recipe.steps;
	const struct wisp_lane *lane;
	struct wisp_ring *ring;
	struct wisp_plan plan;
	u32 size;
	u8 *out;

	if (unlikely(READ_ONCE(channel->gate) | binding->intricate))
		return false;
	lane = &channel->lanes[nest->ring];
	ring = lane->ring;
	size = binding->needs.output;
	wisp_plan_load(&plan, ring);
	if (unlikely(wisp_plan_place(&plan, ring, &channel->shape, size, wisp_now(channel)) ||
		     plan.long_header))
		return false;
	out = wisp_ring_begin(&plan, ring, &channel->shape, lane->data, binding->recipe.id);
	wisp_copy_moves(&steps, raw, out);
	wisp_ring_commit(&plan, ring, size);
	return true;
}

static __always_inline void wisp_emit_inline(const struct wisp_site *site, struct wisp_nest *nest,
					     const void *raw, u32 size)
{
	const struct wisp_binding *binding;

	hlist_for_each_entry_rcu_notrace(binding, &site->bindings, at_site)
	{
		if (!wisp_emit_quickly(binding, nest, raw))
			wisp_emit_slowly(binding, nest, raw, size);
	}
	wisp_nest_leave(nest);
}

#endif
