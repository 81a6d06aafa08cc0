// SPDX-License-Identifier: MIT OR GPL-2.0
#include <linux/ktime.h>
#include <linux/rculist.h>
#include <asm/local.h>

#include "kmod/emit.h"
#include "kmod/follow.h"
#include "kmod/syscall.h"

/* Any level may count a loss in the CPU's first ring, so this takes one instruction. */
static void add_lost(struct wisp_ring *ring, long count)
{
	local_add(count, (local_t *)&ring->lost);
}

void wisp_lose(struct wisp_channel *channel, long count)
{
	preempt_disable_notrace();
	add_lost(channel->lanes[raw_smp_processor_id()].ring, count);
	preempt_enable_notrace();
}

void wisp_miss(const struct wisp_site *site)
{
	const struct wisp_binding *binding;

	hlist_for_each_entry_rcu_notrace(binding, &site->bindings, at_site)
	{
		if (!(READ_ONCE(binding->channel->gate) & WISP_GATE_STOPPED))
			wisp_lose(binding->channel, 1);
	}
}

static __always_inline u64 now(const struct wisp_channel *channel)
{
	return likely(channel->cycles) ? get_cycles() : ktime_get_mono_fast_ns();
}

/* Returns where the fields end, or NULL if they are too long. */
static __always_inline u8 *fill(const struct wisp_binding *binding, struct wisp_copy *copy, u8 *out)
{
	const struct wisp_step *steps = binding->task_moves;

	copy->limit = out + WISP_OUTPUT_MAX;
	out = wisp_copy_moves(&steps, (const u8 *)current, out);
	steps = binding->other_steps;
	out = wisp_copy_moves(&steps, copy->raw, out);
	return steps->kind == WISP_STEP_END ? out : wisp_copy_run(copy, steps, out);
}

/* Near the end of a sub-buffer, fields are made in the nest first, to learn whether they fit. */
static noinline bool record_by_nest(const struct wisp_binding *binding,
				    const struct wisp_lane *lane, struct wisp_nest *nest,
				    struct wisp_copy *copy)
{
	struct wisp_channel *channel = binding->channel;
	u8 *end = fill(binding, copy, nest->output);
	struct wisp_plan plan;
	u32 size = end - nest->output;

	wisp_plan_load(&plan, lane->ring);
	if (!end || wisp_plan_place(&plan, lane->ring, &channel->shape, size, now(channel)))
		return false;
	memcpy(wisp_ring_begin(&plan, lane->ring, &channel->shape, lane->data, binding->recipe.id),
	       nest->output, size);
	wisp_ring_commit(&plan, lane->ring, size);
	if (wisp_plan_turns(&plan))
		irq_work_queue(&channel->wake);
	return true;
}

static __always_inline bool record(const struct wisp_binding *binding, const struct wisp_lane *lane,
				   struct wisp_nest *nest, struct wisp_copy *copy)
{
	struct wisp_plan plan;
	u8 *start, *end;

	wisp_plan_load(&plan, lane->ring);
	if (unlikely(!wisp_plan_usual(&plan, binding, now(binding->channel))))
		return record_by_nest(binding, lane, nest, copy);
	start = wisp_begin_usual(&plan, binding, lane);
	end = fill(binding, copy, start);
	if (likely(end))
		wisp_ring_commit(&plan, lane->ring, end - start);
	return end;
}

static __always_inline void serve(const struct wisp_binding *binding, struct wisp_nest *nest,
				  const u8 *raw, u32 size)
{
	const struct wisp_lane *lane = (void *)binding->lanes + nest->lane_offset;
	struct wisp_hit hit = { binding->channel, nest };
	struct wisp_copy copy = { .raw = raw, .raw_size = size, .host = &hit };
	const struct wisp_recipe *recipe = &binding->recipe;
	u32 gate = smp_load_acquire(&hit.channel->gate); /* after it, `followed` is there */

	if (gate & WISP_GATE_STOPPED)
		return;
	if (unlikely(size < binding->needs.input))
		goto lost;
	if (gate && !wisp_follows(hit.channel, recipe, raw))
		return;
	if (binding->filtered && !wisp_recipe_passes(recipe, &copy, nest->output))
		return;
	if (unlikely(!record(binding, lane, nest, &copy)))
		goto lost;
	if (unlikely(copy.faults) && binding->site->place.kind == WISP_SITE_SYSCALL_ENTRY)
		wisp_syscall_retry_at_exit();
	return;
lost:
	add_lost(lane->ring, 1);
}

noinline void wisp_emit_fully(const struct wisp_site *site, struct wisp_nest *nest, const u8 *raw,
			      u32 size)
{
	const struct wisp_binding *binding;

	hlist_for_each_entry_rcu_notrace(binding, &site->bindings, at_site)
		serve(binding, nest, raw, size);
	wisp_nest_leave(nest);
}

void wisp_emit(const struct wisp_site *site, struct wisp_nest *nest, const void *raw, u32 size)
{
	wisp_emit_inline(site, nest, raw, size);
}
