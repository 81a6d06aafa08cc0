// SPDX-License-Identifier: MIT OR GPL-2.0
#include <linux/rculist.h>
#include <asm/local.h>

#include "kmod/count.h"
#include "kmod/emit.h"
#include "kmod/follow.h"
#include "kmod/memory.h"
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
			add_lost(raw_cpu_ptr(binding->cpus)->writers->ring);
	}
}

bool wisp_record_bytes(const struct wisp_binding *binding, struct wisp_writer *writer,
		       const void *bytes, u32 size, struct wisp_plan *plan)
{
	struct wisp_kernel_channel *channel = binding->channel;
	const struct wisp_geometry *shape = &channel->shape;
	struct wisp_geometry allocated = *shape;
	u8 *data;

	allocated.subbuf_count = writer->subbuf_count;
	wisp_plan_load(plan, writer->ring);
	if (wisp_plan_place(plan, writer->ring, &allocated, size, wisp_channel_now(channel)))
		return false;
	plan->long_header |= !!channel->timers; /* as each cell has */
	writer->open = wisp_subbuf_at(writer, shape, plan->start);
	/* Where the ring would start, if the other sub-buffers lay around this one. */
	data = writer->open - (plan->start & (wisp_data_size(shape) - wisp_subbuf_size(shape)));
	memcpy(wisp_ring_begin(plan, writer->ring, shape, data, binding->recipe.id), bytes, size);
	wisp_ring_commit(plan, writer->ring, size);
	if (wisp_plan_wakes(plan, shape))
		wisp_wake_readers(channel);
	return true;
}

/* Near the end of a sub-buffer, fields go to scratch space first, to learn whether they fit. */
static noinline bool record_via_scratch(const struct wisp_binding *binding,
					struct wisp_writer *writer, struct wisp_scratch *scratch,
					struct wisp_fetch *fetch)
{
	u8 *end = wisp_fill(binding, fetch, scratch->output);
	struct wisp_plan plan;

	return end &&
	       wisp_record_bytes(binding, writer, scratch->output, end - scratch->output, &plan);
}

static __always_inline bool record(const struct wisp_binding *binding, struct wisp_writer *writer,
				   struct wisp_scratch *scratch, struct wisp_fetch *fetch)
{
	struct wisp_plan plan;
	u8 *start, *end;

	if (binding->recipe.tally.role)
		return wisp_count(binding, scratch, fetch);
	wisp_plan_load(&plan, writer->ring);
	if (unlikely(!wisp_plan_usual(&plan, binding, wisp_channel_now(binding->channel))))
		return record_via_scratch(binding, writer, scratch, fetch);
	start = wisp_begin_usual(&plan, binding, writer);
	end = wisp_fill(binding, fetch, start);
	if (likely(end))
		wisp_ring_commit(&plan, writer->ring, end - start);
	return end;
}

static __always_inline bool passes_gate(const struct wisp_binding *binding,
					struct wisp_scratch *scratch, const u8 *raw, u32 gate)
{
	if (gate & WISP_GATE_FOLLOWING && !wisp_follows(binding->channel, &binding->recipe, raw))
		return false;
	return !(gate & WISP_GATE_TRACKING) || !binding->recipe.subjects[0] ||
	       wisp_tracks(binding, scratch, raw);
}

static __always_inline void run_binding(const struct wisp_binding *binding,
					struct wisp_scratch *scratch, const u8 *raw, u32 size)
{
	struct wisp_writer *writer = wisp_writer_of(binding, scratch);
	struct wisp_hit hit = { binding, scratch };
	struct wisp_fetch fetch = { .raw = raw, .raw_size = size, .host = &hit };
	const struct wisp_recipe *recipe = &binding->recipe;
	u32 gate = smp_load_acquire(&binding->channel->gate); /* after it, `followed` is there */

	if (gate & WISP_GATE_STOPPED)
		return;
	if (unlikely(size < binding->needs.input))
		goto lost;
	if (gate && !passes_gate(binding, scratch, raw, gate))
		return;
	if ((!binding->filtered || wisp_recipe_passes(recipe, &fetch, scratch->output)) &&
	    unlikely(!record(binding, writer, scratch, &fetch)))
		goto lost;
	/* Also if the filter refused: it might have accepted the string that it could not read. */
	if (unlikely(fetch.faults) && binding->site->place.kind == WISP_SITE_SYSCALL_ENTRY)
		wisp_syscall_retry_at_exit(binding->site, raw);
	return;
lost:
	wisp_ring_note_loss(writer->ring, &binding->channel->shape);
	add_lost(writer->ring);
}

noinline void wisp_emit_slow(const struct wisp_site *site, struct wisp_scratch *scratch,
			     const u8 *raw, u32 size)
{
	const struct wisp_binding *binding;

	hlist_for_each_entry_rcu_notrace(binding, &site->bindings, at_site)
		run_binding(binding, scratch, raw, size);
	wisp_scratch_leave(scratch);
}

void wisp_emit(const struct wisp_site *site, struct wisp_scratch *scratch, const void *raw,
	       u32 size)
{
	const struct wisp_binding *fast = READ_ONCE(site->fast);

	if (likely(fast && wisp_emit_fast(fast, scratch, raw, true)))
		wisp_scratch_leave(scratch);
	else
		wisp_emit_slow(site, scratch, raw, size);
}

bool wisp_emit_with_paths(const struct wisp_binding *binding, const struct wisp_scratch *scratch,
			  const u8 *raw)
{
	const struct wisp_writer *writer = wisp_writer_of(binding, scratch);
	const struct wisp_step *step = binding->recipe.steps;
	struct wisp_plan plan;
	u8 *start, *out;

	wisp_plan_load(&plan, writer->ring);
	if (unlikely(!wisp_plan_usual(&plan, binding, get_cycles())))
		return false;
	start = wisp_begin_usual(&plan, binding, writer);
	for (out = start;; step += 2) {
		bool ended = false;
		u64 address;
		long length;

		out = wisp_fetch_moves(&step, raw, out);
		if (step->kind == WISP_STEP_END)
			break;
		address = wisp_fetch_word(raw, step->from) & step->mask;
		if (unlikely(!address))
			return false;
		length = wisp_read_user_words(out, address, WISP_STRING_SIZE, &ended);
		if (unlikely(!ended))
			return false;
		out += length + 1;
	}
	wisp_ring_commit(&plan, writer->ring, out - start);
	return true;
}
