// SPDX-License-Identifier: MIT OR GPL-2.0
#include <linux/ktime.h>
#include <linux/rculist.h>
#include <asm/local.h>

#include "kmod/emit.h"
#include "kmod/follow.h"
#include "kmod/peek.h"
#include "kmod/rings.h"
#include "kmod/syscall.h"
#include "kmod/track.h"
#include "kmod/watch.h"

/* Any level may count a loss in the CPU's first ring, so this takes one instruction. */
static void add_lost(struct wisp_ring *ring)
{
	local_inc((local_t *)&ring->lost);
}

void wisp_miss(const struct wisp_site *site)
{
	const struct wisp_binding *binding;

	hlist_for_each_entry_rcu_notrace(binding, &site->bindings, at_site)
	{
		if (!(READ_ONCE(binding->channel->gate) & WISP_GATE_STOPPED))
			add_lost(raw_cpu_ptr(binding->cpus)->lanes->ring);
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
static noinline bool record_by_nest(const struct wisp_binding *binding, struct wisp_lane *lane,
				    struct wisp_nest *nest, struct wisp_copy *copy)
{
	struct wisp_channel *channel = binding->channel;
	const struct wisp_geometry *shape = &channel->shape;
	struct wisp_geometry held = *shape;
	u8 *end = fill(binding, copy, nest->output), *data;
	u32 size = end - nest->output;
	struct wisp_plan plan;

	held.subbuf_count = lane->held;
	wisp_plan_load(&plan, lane->ring);
	if (!end || wisp_plan_place(&plan, lane->ring, &held, size, now(channel)))
		return false;
	lane->open = wisp_subbuf_at(lane, shape, plan.start);
	/* Where the ring would start, if the other sub-buffers lay around this one. */
	data = lane->open - (plan.start & (wisp_data_size(shape) - wisp_subbuf_size(shape)));
	memcpy(wisp_ring_begin(&plan, lane->ring, shape, data, binding->recipe.id), nest->output,
	       size);
	wisp_ring_commit(&plan, lane->ring, size);
	if (wisp_plan_wakes(&plan, shape))
		wisp_wake_readers(channel);
	return true;
}

static __always_inline bool record(const struct wisp_binding *binding, struct wisp_lane *lane,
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

static __always_inline bool passes_gate(const struct wisp_binding *binding, struct wisp_nest *nest,
					const u8 *raw, u32 gate)
{
	if (gate & WISP_GATE_FOLLOWING && !wisp_follows(binding->channel, &binding->recipe, raw))
		return false;
	return !(gate & WISP_GATE_TRACKING) || !binding->recipe.subjects[0] ||
	       wisp_tracks(binding, nest, raw);
}

static __always_inline void serve(const struct wisp_binding *binding, struct wisp_nest *nest,
				  const u8 *raw, u32 size)
{
	struct wisp_lane *lane = wisp_lane_of(binding, nest);
	struct wisp_hit hit = { binding, nest };
	struct wisp_copy copy = { .raw = raw, .raw_size = size, .host = &hit };
	const struct wisp_recipe *recipe = &binding->recipe;
	u32 gate = smp_load_acquire(&binding->channel->gate); /* after it, `followed` is there */

	if (gate & WISP_GATE_STOPPED)
		return;
	if (unlikely(size < binding->needs.input))
		goto lost;
	if (gate && !passes_gate(binding, nest, raw, gate))
		return;
	if ((!binding->filtered || wisp_recipe_passes(recipe, &copy, nest->output)) &&
	    unlikely(!record(binding, lane, nest, &copy)))
		goto lost;
	/* Also if the filter refused: it may like the string that it could not read. */
	if (unlikely(copy.faults) && binding->site->place.kind == WISP_SITE_SYSCALL_ENTRY)
		wisp_syscall_retry_at_exit(binding->site, raw);
	return;
lost:
	wisp_ring_note_loss(lane->ring, &binding->channel->shape);
	add_lost(lane->ring);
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
	const struct wisp_binding *quick = READ_ONCE(site->quick);

	if (likely(quick && wisp_emit_quickly(quick, nest, raw, true)))
		wisp_nest_leave(nest);
	else
		wisp_emit_fully(site, nest, raw, size);
}

bool wisp_emit_with_paths(const struct wisp_binding *binding, const struct wisp_nest *nest,
			  const u8 *raw)
{
	const struct wisp_lane *lane = wisp_lane_of(binding, nest);
	const struct wisp_step *step = binding->recipe.steps;
	struct wisp_plan plan;
	u8 *start, *out;

	wisp_plan_load(&plan, lane->ring);
	if (unlikely(!wisp_plan_usual(&plan, binding, get_cycles())))
		return false;
	start = wisp_begin_usual(&plan, binding, lane);
	for (out = start;; step += 2) {
		bool ended = false;
		u64 address;
		long length;

		out = wisp_copy_moves(&step, raw, out);
		if (step->kind == WISP_STEP_END)
			break;
		address = wisp_copy_word(raw, step->from) & step->mask;
		if (unlikely(!address))
			return false;
		length = wisp_read_user_words(out, address, WISP_PEEK_MAX, &ended);
		if (unlikely(!ended))
			return false;
		out += length + 1;
	}
	wisp_ring_commit(&plan, lane->ring, out - start);
	return true;
}
