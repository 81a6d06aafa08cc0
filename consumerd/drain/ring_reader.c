// SPDX-License-Identifier: MIT
#include "consumerd/drain/ring_reader.h"

/* Count and marks share a cache line, so even a busy ring holds still within a few tries. */
#define STATE_TRIES 100000
#define WITHOUT_RECORDS WISP_LOST_MAX /* a flag in `storing_lost` */

struct ring_reader ring_reader_of(void *rings, const struct wisp_geometry *shape, u32 number,
				  u64 since)
{
	return (struct ring_reader){ (void *)((u8 *)rings + wisp_control_offset(shape, number)),
				     (u8 *)rings + wisp_data_offset(shape, number), shape,
				     wisp_data_size(shape), .at.mark.time = since };
}

bool ring_state(const struct ring_reader *reader, struct wisp_seal *state)
{
	struct wisp_ring *ring = reader->ring;

	for (int try = 0; try < STATE_TRIES; try++) {
		state->count = smp_load_acquire(&ring->count); /* Barrier A. */
		state->lost = READ_ONCE(ring->lost);
		state->mark.head = READ_ONCE(ring->mark[state->count & 1].head);
		state->mark.time = READ_ONCE(ring->mark[state->count & 1].time);
		smp_rmb(); /* Barrier B. */
		if (READ_ONCE(ring->count) == state->count)
			return true;
	}
	return false;
}

u64 ring_usage(const struct ring_reader *reader)
{
	struct wisp_seal state;

	if (!ring_state(reader, &state))
		return 0;
	return min(state.mark.head - min(READ_ONCE(reader->ring->tail), state.mark.head),
		   wisp_data_size(reader->shape));
}

static u64 subbuf_start(const struct ring_reader *reader, u64 position)
{
	return position & -wisp_subbuf_size(reader->shape);
}

static struct wisp_seal seal_at(const struct ring_reader *reader, u64 position)
{
	struct wisp_seal *seal = wisp_seal_of(reader->ring, reader->shape, position);

	return (struct wisp_seal){ { READ_ONCE(seal->mark.head), READ_ONCE(seal->mark.time) },
				   READ_ONCE(seal->count),
				   READ_ONCE(seal->lost) };
}

bool ring_has_batch(const struct ring_reader *reader)
{
	struct wisp_seal state;

	return !ring_state(reader, &state) ||
	       (state.mark.head & -wisp_batch_size(reader->shape)) > reader->at.mark.head;
}

/* The first position that no writer has begun to overwrite. */
static u64 oldest_clean(const struct ring_reader *reader, u64 head)
{
	u64 open = subbuf_start(reader, head), subbuf = wisp_subbuf_size(reader->shape);
	bool turning = reader->shape->overwrite && seal_at(reader, open).mark.head > open;
	u64 dirty_end = open + (1 + turning) * subbuf;

	return dirty_end - min(dirty_end, wisp_data_size(reader->shape));
}

static bool follows(const struct wisp_seal *from, const struct wisp_seal *to, u64 horizon)
{
	u64 size = to->mark.head - from->mark.head, count = to->count - from->count;

	if (to->mark.head < from->mark.head || count > size / WISP_SHORT_HEADER_SIZE)
		return false;
	return !size || (count && to->mark.time >= from->mark.time && to->mark.time <= horizon);
}

/* After damage: skips all that is in the ring, and continues from its head. */
static bool resynchronise(const struct ring_reader *reader, const struct wisp_seal *state,
			  struct ring_span *span)
{
	*span = (struct ring_span){ .begin = reader->at.mark.time,
				    .end = reader->at.mark.time,
				    .damaged = true,
				    .position = -1ULL,
				    .next = reader->at };
	span->next.mark.head = state->mark.head;
	span->next.count = state->count;
	return true;
}

static u64 unreported(const struct ring_reader *reader, u64 lost)
{
	return lost < WISP_LOST_MAX ? lost - min(lost, reader->at.lost) : 0;
}

/* The time of the record that opens the sub-buffer after the one that holds @position. */
static u64 next_opening(const struct ring_reader *reader, u64 position)
{
	u64 offset = wisp_subbuf_end(reader->shape, position) & (reader->data_size - 1);
	struct wisp_long_header header;

	memcpy(&header, reader->data + offset, sizeof(header));
	return header.time;
}

/*
 * Dates the losses that were counted from @from to @to, which lie in one sub-buffer. @next is the
 * time of a record that came after them, or 0.
 */
static struct pending_losses date_losses(const struct ring_reader *reader,
					 const struct wisp_seal *from, const struct wisp_seal *to,
					 u64 next)
{
	struct wisp_loss_note *note = wisp_loss_note_of(reader->ring, reader->shape, to->mark.head);
	struct pending_losses due = { to->lost, to->lost, from->mark.time };
	u64 end = wisp_subbuf_end(reader->shape, to->mark.head);
	bool noted = smp_load_acquire(&note->subbuf_end) == end;
	u64 last_count = smp_load_acquire(&note->last_count);
	struct wisp_loss_note seen = { .first_time = READ_ONCE(note->first_time),
				       .first_lost = READ_ONCE(note->first_lost),
				       .last_lost = READ_ONCE(note->last_lost) };

	smp_rmb();
	noted &= READ_ONCE(note->last_count) == last_count && READ_ONCE(note->subbuf_end) == end;
	if (noted && seen.first_lost <= from->lost)
		due.begin = max(due.begin, min(seen.first_time, to->mark.time));
	if (noted && last_count == to->count)
		due.inside = min(seen.last_lost, to->lost);
	if (noted && last_count <= to->count)
		next = to->mark.time;
	/* One tick more gives it an end that no packet of records has; see ring_announce(). */
	due.end = next >= to->mark.time && next ? next + 1 : due.begin;
	return due;
}

static bool peek_inside(const struct ring_reader *reader, struct ring_span *span)
{
	*span = (struct ring_span){ .begin = reader->due.begin,
				    .end = reader->due.end,
				    .since = reader->due.begin,
				    .lost = unreported(reader, reader->due.inside),
				    .more = true,
				    .position = reader->at.mark.head,
				    .next = reader->at,
				    .next_due = reader->due };
	span->next.lost += span->lost;
	return span->lost;
}

static bool peek_from(const struct ring_reader *reader, const struct wisp_seal *state, bool all,
		      u64 horizon, struct ring_span *span)
{
	u64 oldest = oldest_clean(reader, state->mark.head), next = 0;
	struct wisp_seal from = reader->at, to = *state;
	bool sealed;

	if (from.mark.head < oldest) {
		from = seal_at(reader, oldest - 1);
		if (!reader->shape->overwrite || !follows(&reader->at, &from, horizon))
			return resynchronise(reader, state, span);
		from.mark.head = oldest;
	}
	sealed = from.mark.head < subbuf_start(reader, state->mark.head);
	if (sealed)
		to = seal_at(reader, from.mark.head);
	else if (!all)
		return false;
	if (!follows(&from, &to, horizon) ||
	    subbuf_start(reader, to.mark.head) != subbuf_start(reader, from.mark.head))
		return resynchronise(reader, state, span);

	*span = (struct ring_span){
		.bytes = reader->data + (from.mark.head & (reader->data_size - 1)),
		.size = to.mark.head - from.mark.head,
		.count = to.count - from.count,
		.begin = from.mark.time,
		.end = to.count == from.count ? from.mark.time : to.mark.time,
		.since = reader->at.mark.time,
		.overwritten = from.count - reader->at.count,
		.overwritten_subbufs =
			(from.mark.head - subbuf_start(reader, reader->at.mark.head)) >>
			reader->shape->subbuf_shift,
		.position = from.mark.head,
		.next_due = { to.lost },
	};
	if (span->size) {
		/* Those of overwritten sub-buffers are before these records too. */
		from.lost = max(from.lost, reader->due.lost);
		span->lost = unreported(reader, from.lost);
		span->more = to.lost < WISP_LOST_MAX && to.lost > from.lost;
	} else if (!sealed) {
		span->lost = unreported(reader, to.lost);
	}
	if (span->more) {
		/* A writer that overwrites may be there again by now, which only makes it later. */
		next = sealed ? next_opening(reader, from.mark.head) : 0;
		span->next_due = date_losses(reader, &from, &to, next <= horizon ? next : 0);
	}
	span->next = (struct wisp_seal){ { to.mark.head, span->end },
					 to.count,
					 reader->at.lost + span->lost };
	if (sealed)
		span->next.mark.head = wisp_subbuf_end(reader->shape, from.mark.head);
	return sealed || span->size || span->lost || span->overwritten;
}

bool ring_peek(const struct ring_reader *reader, bool all, u64 horizon, struct ring_span *span)
{
	struct wisp_seal state, again;

	if (peek_inside(reader, span))
		return true;
	for (int try = 0; try < STATE_TRIES && ring_state(reader, &state); try++) {
		bool found = peek_from(reader, &state, all, horizon, span);

		/* A writer that laps us while we read seals can make them look damaged. */
		if (!found || !span->damaged || !reader->shape->overwrite ||
		    !ring_state(reader, &again) ||
		    subbuf_start(reader, again.mark.head) == subbuf_start(reader, state.mark.head))
			return found;
	}
	return false;
}

bool ring_span_intact(const struct ring_reader *reader, const struct ring_span *span)
{
	struct wisp_seal state;

	/* Nothing in the ring was read for the span of peek_inside(). */
	if (!span->size && span->more)
		return true;
	return ring_state(reader, &state) &&
	       span->position >= oldest_clean(reader, state.mark.head);
}

u64 ring_take_over(struct ring_reader *reader, u64 *stored_until, u64 counted_until)
{
	u64 storing_lost = READ_ONCE(reader->ring->storing_lost);
	u64 storing_until = READ_ONCE(reader->ring->storing_until);
	u64 tail = READ_ONCE(reader->ring->tail), start = subbuf_start(reader, tail);

	if (start && !reader->shape->overwrite) {
		u64 before = subbuf_start(reader, start - 1);
		struct wisp_seal from = before ? seal_at(reader, before - 1) : reader->at;

		reader->at = seal_at(reader, start - 1);
		reader->due = date_losses(reader, &from, &reader->at, 0);
		reader->at.mark.head = start;
	}
	reader->at.lost = READ_ONCE(reader->ring->lost_reported);
	/* Records that could not be stored have been counted as lost instead. */
	if (storing_until == counted_until && !(storing_lost & WITHOUT_RECORDS))
		*stored_until = max(*stored_until, storing_until);
	if (storing_until <= *stored_until || storing_until == counted_until)
		reader->at.lost = max(reader->at.lost, storing_lost & ~WITHOUT_RECORDS);
	return tail;
}

/* The time goes first: between the two stores, it names a packet that no trace has yet. */
void ring_announce(const struct ring_reader *reader, const struct ring_span *span)
{
	if (!span->size && !span->lost)
		return;
	WRITE_ONCE(reader->ring->storing_until, span->end);
	WRITE_ONCE(reader->ring->storing_lost,
		   span->next.lost | (span->size ? 0 : WITHOUT_RECORDS));
}

void ring_advance(struct ring_reader *reader, const struct ring_span *span)
{
	reader->at = span->next;
	reader->due = span->next_due;
}

void ring_release(const struct ring_reader *reader)
{
	WRITE_ONCE(reader->ring->lost_reported, reader->at.lost);
	smp_store_release(&reader->ring->tail, reader->at.mark.head); /* Barrier C. */
}
