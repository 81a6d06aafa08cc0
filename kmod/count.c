// SPDX-License-Identifier: MIT OR GPL-2.0
#include "kmod/count.h"
#include "kmod/rings.h"

bool wisp_count(const struct wisp_binding *binding, struct wisp_scratch *scratch,
		struct wisp_fetch *fetch)
{
	const struct wisp_kernel_channel *channel = binding->channel;
	const struct wisp_tally *tally = &binding->recipe.tally;
	struct wisp_writer *writer = wisp_writer_of(binding, scratch);
	struct wisp_cell *draft = (void *)scratch->output, *cell = NULL;
	struct wisp_timing timing = { .since = channel->started, .thread = current->pid };
	u8 *end = wisp_fill(binding, fetch, draft->key - wisp_numbers_size(tally));
	struct wisp_cells cells = { writer->hints, writer->open, 0, binding->subbuf_mask + 1 };
	enum wisp_timed timed;
	struct wisp_plan plan;
	u32 hint = 0;

	if (!end || end < draft->key)
		return false;
	wisp_take_numbers(tally, draft, timing.numbers);
	if (tally->role != WISP_ROLE_COUNT)
		timing.now = wisp_channel_now(channel);
	timed = wisp_draft(draft, end - draft->key, tally, channel->timers, &timing);
	if (timed != WISP_TIMED_PAIR)
		return timed != WISP_TIMED_LOST;
	wisp_plan_load(&plan, writer->ring);
	cells.head = plan.last.head;
	if (likely(wisp_cell_is_sought(tally, draft->key_size)))
		cell = wisp_cell_find(&cells, binding->recipe.id, draft, &hint);
	if (likely(cell)) {
		wisp_cell_add(cell, tally->flags, timing.numbers[WISP_VALUE]);
		return true;
	}
	wisp_draft_fill(draft, timing.numbers[WISP_VALUE]);
	if (!wisp_record_bytes(binding, writer, &draft->unused,
			       wisp_cell_size(draft->key_size) - sizeof(draft->header), &plan))
		return false;
	wisp_hint_set(writer->hints, hint, plan.start);
	return true;
}
