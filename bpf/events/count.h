/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Counting a hit in place of recording it, as kmod/count.c does. */
#ifndef WISP_BPF_EVENTS_COUNT_H
#define WISP_BPF_EVENTS_COUNT_H

#include "bpf/events/ring.h"
#include "bpf/events/steps.h"

static __always_inline struct wisp_cell *draft_of(struct event_hit *hit)
{
	return (void *)hit->output;
}

/* Gives an enum wisp_timed. */
__noinline int time_hit(struct event_hit *hit, u32 binding_at)
{
	const struct events_shared *shared = shared_state();
	struct wisp_timers *table = array_item(timers, 0);
	const struct image_binding *binding;

	if (!hit || !shared || !table)
		return WISP_TIMED_LOST;
	binding = image_at(shared, binding_at);
	hit->timing.now = now(shared);
	hit->timing.since = shared->started;
	hit->timing.thread = hit->facts.tid;
	return wisp_time(table, &binding->tally, &hit->timing);
}

/* For a key that has no cell yet. */
__noinline int add_cell(struct event_hit *hit, u32 id, u32 hint, u32 flags)
{
	const struct events_shared *shared = shared_state();
	struct wisp_hints *table = hit ? array_item(hints, hit->number) : NULL;

	if (!shared || !table)
		return 0;
	wisp_draft_fill(draft_of(hit), hit->timing.numbers[WISP_VALUE]);
	hit->used = wisp_cell_size(draft_of(hit)->key_size) - sizeof(struct wisp_long_header);
	record_output(hit->number, id);
	wisp_hint_set(table, hint, hit->position);
	if (flags & WISP_TALLY_AT_ONCE)
		ring_bell(shared, hit->number / WISP_LEVELS);
	return 0;
}

static __always_inline struct wisp_cell *find_cell(struct events_slot *slot, u16 id, u32 *hint)
{
	struct wisp_cells cells = { array_item(hints, slot->hit.number),
				    .head = slot->ring.mark[slot->ring.count & 1].head,
				    1ULL << settings.shape.subbuf_shift };

	cells.open = ring_data(&slot->hit, cells.head & -cells.subbuf_size);
	return cells.hints && cells.open ? wisp_cell_find(&cells, id, draft_of(&slot->hit), hint) :
					   NULL;
}

/* Puts the numbers and the key in the draft. Returns false if they are too long. */
static __always_inline bool fill_draft(const struct events_shared *shared, struct event_hit *hit,
				       const struct image_binding *binding)
{
	u64 start = sizeof(struct wisp_cell) - wisp_numbers_size(&binding->tally);

	hit->used = start;
	if (!(binding->flags & BINDING_FAST))
		return run_all_steps(hit, binding->steps_at);
	run_fast_moves(image_at(shared, binding->steps_at), hit, hit->output + start % 128);
	hit->used += binding->output;
	return true;
}

static __always_inline void count(const struct events_shared *shared, struct events_slot *slot,
				  const struct image_binding *binding, u32 binding_at)
{
	const struct wisp_tally *tally = &binding->tally;
	struct event_hit *hit = &slot->hit;
	struct wisp_cell *cell = NULL;
	u32 timed = WISP_TIMED_LOST, hint = 0, key_size;

	if (fill_draft(shared, hit, binding)) {
		hit->timing.numbers[WISP_VALUE] = 0;
		if (wisp_numbers_size(tally))
			wisp_take_numbers(tally, draft_of(hit), hit->timing.numbers);
		timed = tally->role == WISP_ROLE_COUNT ? WISP_TIMED_PAIR :
							 time_hit(hit, binding_at);
	}
	if (timed == WISP_TIMED_LOST)
		count_lost(hit->number);
	if (timed != WISP_TIMED_PAIR)
		return;
	if (tally->flags & WISP_TALLY_ANNOUNCER)
		hit->used += wisp_put_word(output_end(hit), hit->timing.thread, sizeof(u32));
	wisp_put_word(output_end(hit), 0, 0);
	key_size = hit->used - sizeof(*cell);
	wisp_draft_name(draft_of(hit), tally, key_size, hit->timing.numbers[WISP_VALUE]);
	if (likely(wisp_cell_is_sought(tally, key_size)))
		cell = find_cell(slot, binding->id, &hint);
	if (likely(cell))
		wisp_cell_add(cell, tally->flags, hit->timing.numbers[WISP_VALUE]);
	else
		add_cell(hit, binding->id, hint, tally->flags);
}

#endif
