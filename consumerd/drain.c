// SPDX-License-Identifier: MIT
#include "consumerd/drain.h"

#include "common/base/units.h"
#include "consumerd/session.h"

#define SNAPSHOT_TRIES 8

/* No sound record is later than this, however long the read takes. */
static u64 horizon_of(const struct buffer *buffer)
{
	const struct ctf_clock *clock = &buffer->channel->session->clock;

	return wisp_now(clock->cycles) + 3600 * clock->frequency;
}

/* Gives the span bytes of its own. Returns false if a writer got to them first. */
static bool copy_span(const struct ring_reader *reader, struct ring_span *span, u8 *to)
{
	if (span->size)
		span->bytes = memcpy(to, span->bytes, span->size);
	return !reader->shape->overwrite || ring_span_intact(reader, span);
}

/* Returns whether the span was cut short. */
static bool check_span(struct buffer *buffer, struct ring_span *span, struct keep keep)
{
	if (buffer->spec.catch_up)
		buffer->spec.catch_up(buffer);
	if (!buffer->spec.foreign && keep.bytes >= span->size && !keep.after)
		return false;
	return !events_walk(&buffer->events, buffer->spec.contexts, span, keep);
}

static void put_span(struct buffer *buffer, struct writer *writer, u32 ring, struct ring_span span,
		     struct keep keep)
{
	bool cut = check_span(buffer, &span, keep);

	if (span.size || span.lost || span.overwritten || span.damaged)
		writer_put(writer, ring, &span);
	if (cut)
		writer_put(writer, ring, &(struct ring_span){ .begin = span.end, .damaged = true });
	if (cut || span.damaged) {
		/* Whoever scribbled on the control may do so on records. */
		buffer->spec.foreign = true;
		session_note(buffer->channel->session,
			     "the rings of '%s' were damaged; the trace marks the gaps",
			     buffer->spec.folder);
	}
}

static void take_span(struct buffer *buffer, u32 ring, struct ring_span span)
{
	struct totals *totals = &buffer->channel->totals;

	if (buffer->writer) {
		put_span(buffer, buffer->writer, ring, span, KEEP_ALL);
		return;
	}
	check_span(buffer, &(struct ring_span){}, KEEP_ALL);
	__atomic_add_fetch(&totals->events, span.count, __ATOMIC_RELAXED);
	__atomic_add_fetch(&totals->lost, span.lost + span.overwritten, __ATOMIC_RELAXED);
}

static struct ring_span span_of_outside_losses(struct buffer *buffer, u32 ring)
{
	u64 time = buffer->readers[ring].at.mark.time;

	return (struct ring_span){ .begin = time,
				   .end = time,
				   .lost = __atomic_exchange_n(&buffer->lost_outside[ring], 0,
							       __ATOMIC_RELAXED) };
}

/* At most a lap, so that a busy ring neither starves the others nor holds the lock for good. */
static void drain_ring(struct buffer *buffer, u32 ring, bool all, u64 horizon)
{
	const struct wisp_geometry *shape = &buffer->spec.geometry;
	struct ring_reader *reader = &buffer->readers[ring];
	struct ring_span span;

	for (u32 i = 0; i <= shape->subbuf_count && ring_peek(reader, all, horizon, &span); i++) {
		bool sealed = span.next.mark.head != span.position + span.size;

		if (shape->overwrite || buffer->spec.foreign) {
			buffer->scratch = buffer->scratch ?: zalloc(wisp_subbuf_size(shape));
			if (!copy_span(reader, &span, buffer->scratch))
				continue;
		}
		take_span(buffer, ring, span);
		ring_advance(reader, &span);
		ring_release(reader);
		if (!sealed)
			break;
	}
}

void drain(struct buffer *buffer, bool all)
{
	u64 horizon = horizon_of(buffer);

	for (u32 ring = 0; ring < wisp_ring_total(&buffer->spec.geometry); ring++) {
		if (buffer_ring_in_use(buffer, ring))
			drain_ring(buffer, ring, all, horizon);
		if (READ_ONCE(buffer->lost_outside[ring]))
			take_span(buffer, ring, span_of_outside_losses(buffer, ring));
	}
	if (all && buffer->writer)
		writer_settle(buffer->writer);
}

void drain_abandoned(struct buffer *buffer, struct writer *writer, u32 ring, u64 stored_until)
{
	struct ring_reader *reader = &buffer->readers[ring];
	autofree u8 *copy = zalloc(wisp_subbuf_size(reader->shape));
	u64 horizon = horizon_of(buffer), tail = ring_take_over(reader);
	struct ring_span span;

	for (u32 i = 0; i <= reader->shape->subbuf_count && ring_peek(reader, true, horizon, &span);
	     i++) {
		u64 end = span.position + span.size;

		ring_advance(reader, &span);
		/* Overwritten records are no loss to a flight recorder, and unknown to another. */
		span.overwritten = 0;
		if (copy_span(reader, &span, copy))
			put_span(buffer, writer, ring, span,
				 (struct keep){ end - min(end, tail), stored_until });
	}
}

void drain_discard(struct buffer *buffer)
{
	u64 horizon = horizon_of(buffer);

	for (u32 ring = 0; ring < wisp_ring_total(&buffer->spec.geometry); ring++) {
		struct ring_reader *reader = &buffer->readers[ring];
		struct ring_span span;

		for (u32 i = 0;
		     i <= reader->shape->subbuf_count && buffer_ring_in_use(buffer, ring) &&
		     ring_peek(reader, true, horizon, &span);
		     i++) {
			ring_advance(reader, &span);
			ring_release(reader);
		}
		WRITE_ONCE(buffer->lost_outside[ring], 0);
	}
}

/*
 * Copies up to the head as it stood at the start, and returns the number of spans. When a writer
 * overtakes the copy, what was copied before no longer joins on, and is dropped.
 */
static u32 copy_tail(struct ring_reader *reader, u64 horizon, u8 *copy, struct ring_span *spans)
{
	const struct wisp_geometry *shape = reader->shape;
	struct wisp_seal state = {};
	u32 count = 0;

	ring_state(reader, &state);
	for (u32 i = 0; i < SNAPSHOT_TRIES * shape->subbuf_count && count < shape->subbuf_count;
	     i++) {
		struct ring_span span;

		if (!ring_peek(reader, true, horizon, &span))
			break;
		if (span.overwritten)
			count = span.overwritten = 0;
		if (!copy_span(reader, &span, copy + count * wisp_subbuf_size(shape)))
			continue;
		ring_advance(reader, &span);
		spans[count++] = span;
		if (reader->at.mark.head >= state.mark.head)
			break;
	}
	return count;
}

static void snapshot_ring(struct buffer *buffer, struct writer *writer, u32 ring, u8 *copy,
			  struct allowance *allowance)
{
	const struct wisp_geometry *shape = &buffer->spec.geometry;
	autofree struct ring_span *spans = resize(NULL, shape->subbuf_count, sizeof(*spans));
	struct ring_reader reader = buffer->readers[ring];
	u32 count = copy_tail(&reader, horizon_of(buffer), copy, spans), first = count;
	u64 allowed = min(allowance->for_a_ring, allowance->in_all), keep = 0;
	u64 room = allowed - min(allowed, 2 * sizeof(struct ctf_packet_header));

	if (!shape->overwrite) {
		buffer->readers[ring] = reader;
		ring_release(&reader);
	}
	while (first && room > sizeof(struct ctf_packet_header)) {
		keep = min(room - sizeof(struct ctf_packet_header), spans[--first].size);
		room -= sizeof(struct ctf_packet_header) + keep;
	}
	if (first < count)
		allowance->in_all -= allowed - room;
	for (u32 i = first; i < count; i++)
		put_span(buffer, writer, ring, spans[i],
			 i == first ? (struct keep){ keep } : KEEP_ALL);
}

void drain_snapshot(struct buffer *buffer, struct writer *writer, struct allowance *allowance)
{
	autofree u8 *copy = resize(NULL, wisp_data_size(&buffer->spec.geometry), 1);

	for (u32 ring = 0; ring < wisp_ring_total(&buffer->spec.geometry); ring++) {
		if (buffer_ring_in_use(buffer, ring))
			snapshot_ring(buffer, writer, ring, copy, allowance);
		if (READ_ONCE(buffer->lost_outside[ring]))
			put_span(buffer, writer, ring, span_of_outside_losses(buffer, ring),
				 KEEP_ALL);
	}
}
