// SPDX-License-Identifier: MIT
#include "consumerd/drain/drain.h"

#include "common/base/units.h"
#include "consumerd/session/session.h"

#define SNAPSHOT_TRIES 8

/* No valid record is later than this, however long the read takes. */
static u64 horizon_of(const struct buffer *buffer)
{
	const struct ctf_clock *clock = &buffer->channel->session->clock;

	return wisp_now(clock->cycles) + 3600 * clock->frequency;
}

/* Points the span at a copy of its bytes. Returns false if a writer overwrote them first. */
static bool copy_span(const struct ring_reader *reader, struct ring_span *span, u8 *to)
{
	if (span->size)
		span->bytes = memcpy(to, span->bytes, span->size);
	return !reader->shape->overwrite || ring_span_intact(reader, span);
}

/* Trims the span to @keep, and validates untrusted records. Returns whether some were invalid. */
static bool check_span(struct buffer *buffer, struct ring_span *span, struct keep keep)
{
	if (buffer->spec.catch_up)
		buffer->spec.catch_up(buffer);
	if (!span->size)
		return false;
	if (!READ_ONCE(buffer->spec.foreign) && keep.bytes >= span->size && !keep.after)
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
		/*
		 * Whatever corrupted the ring's state may corrupt records, so check them from now
		 * on.
		 */
		WRITE_ONCE(buffer->spec.foreign, true);
		session_note(buffer->channel->session,
			     "the rings of '%s' were damaged; the trace marks the gaps",
			     buffer->spec.folder);
	}
}

static void take_span(struct buffer *buffer, u32 ring, struct ring_span span)
{
	struct totals *totals = &buffer->channel->tallies[buffer_group_of(buffer, ring)].totals;

	if (span.overwritten)
		totals_add(totals,
			   (struct totals){ .overwritten_subbufs = span.overwritten_subbufs });
	if (buffer->writer) {
		put_span(buffer, buffer->writer, ring, span, KEEP_ALL);
		return;
	}
	check_span(buffer, &(struct ring_span){}, KEEP_ALL);
	totals_add(totals, (struct totals){ .events = span.count,
					    .lost = span.lost + span.overwritten,
					    .lost_wanted = span.lost + span.overwritten });
}

void drain_note_gap_between(struct buffer *buffer, u32 ring, u64 begin, u64 end)
{
	buffer_add_hole(buffer, ring, (struct hole){ begin, end, .uncounted = true });
}

static void put_hole(struct buffer *buffer, struct writer *writer, u32 ring,
		     const struct hole *hole)
{
	if (writer) {
		writer_put_hole(writer, ring, hole);
		return;
	}
	totals_add(&buffer->channel->tallies[buffer_group_of(buffer, ring)].totals,
		   (struct totals){ .lost = hole->lost,
				    .gaps = hole->uncounted,
				    .lost_wanted = buffer->channel->domain == DOMAIN_KERNEL ?
							   0 :
							   hole->lost });
}

void drain_holes(struct buffer *buffer, struct writer *writer, u32 ring)
{
	autofree hole_list holes = holes_take(&buffer->holes[ring]);

	vector_for_each(hole, &holes)
		put_hole(buffer, writer, ring, hole);
}

/* Each sub-buffer may have a span of losses after it, and the open one has two. */
static u32 spans_in_a_lap(const struct wisp_geometry *shape)
{
	return 2 * (shape->subbuf_count + 1) + 1;
}

/* Gives a span without records an end time that no stored packet has, for ring_announce(). */
static void end_losses(const struct buffer *buffer, u32 ring, struct ring_span *span)
{
	if (span->end == span->begin)
		span->end = session_now(buffer->channel->session);
	if (buffer->writer)
		span->end = max(span->end, writer_counted_until(buffer->writer, ring) + 1);
}

/* At most a lap, so that a busy ring neither starves the others nor holds the lock for good. */
static void drain_ring(struct drainer *drainer, u32 ring, bool all, u64 horizon)
{
	struct buffer *buffer = drainer->buffer;
	const struct wisp_geometry *shape = &buffer->spec.geometry;
	struct ring_reader *reader = &buffer->readers[ring];
	struct ring_span span;

	for (u32 done = 0; done < spans_in_a_lap(shape);) {
		u32 in_bulk = bulk_drain(drainer, ring, all, horizon);

		done += 2 * in_bulk ?: 1;
		if (in_bulk)
			continue;
		if (!ring_peek(reader, all, horizon, &span))
			break;
		if (shape->overwrite || READ_ONCE(buffer->spec.foreign)) {
			drainer->scratch = drainer->scratch ?: zalloc(wisp_subbuf_size(shape));
			if (!copy_span(reader, &span, drainer->scratch))
				continue;
		}
		if (!span.size)
			end_losses(buffer, ring, &span);
		ring_announce(reader, &span);
		take_span(buffer, ring, span);
		ring_advance(reader, &span);
		ring_release(reader);
		done += !!span.size;
		if (ring_span_is_last(&span))
			break;
	}
}

void drain_group(struct drainer *drainer, bool all)
{
	struct buffer *buffer = drainer->buffer;
	u64 horizon = horizon_of(buffer);

	vector_for_each(ring, &drainer->rings) {
		if (buffer_ring_in_use(buffer, *ring))
			drain_ring(drainer, *ring, all, horizon);
		if (holes_pending(&buffer->holes[*ring]))
			drain_holes(buffer, buffer->writer, *ring);
		if (all && buffer->writer)
			writer_retry(buffer->writer, *ring);
	}
}

void drain_all(struct buffer *buffer)
{
	buffer_for_each_drainer(drainer, buffer)
		drain_group(drainer, true);
	if (buffer->writer)
		writer_settle(buffer->writer);
}

void drain_abandoned(struct buffer *buffer, struct writer *writer, u32 ring, u64 stored_until,
		     u64 counted_until)
{
	struct ring_reader *reader = &buffer->readers[ring];
	autofree u8 *copy = zalloc(wisp_subbuf_size(reader->shape));
	u64 horizon = horizon_of(buffer),
	    tail = ring_take_over(reader, &stored_until, counted_until);
	struct ring_span span;

	for (u32 i = 0;
	     i < spans_in_a_lap(reader->shape) && ring_peek(reader, true, horizon, &span); i++) {
		u64 end = span.position + span.size;

		if (!copy_span(reader, &span, copy))
			continue;
		ring_advance(reader, &span);
		/* Overwritten records are no loss to a flight recorder, and unknown to another. */
		span.overwritten = 0;
		/* A write in bulk may have been cut off between two of its packets. */
		if (ring_span_is_sealed(&span) && span.size && span.end <= stored_until)
			span.lost = 0;
		put_span(buffer, writer, ring, span,
			 (struct keep){ end - min(end, tail), stored_until });
	}
}

/* Up to @count spans; without @all, only finished sub-buffers. */
static void skip_spans(struct ring_reader *reader, u32 count, bool all, u64 horizon)
{
	struct ring_span span;

	/* A span's seal may have been overwritten as we read it. */
	while (count-- && ring_peek(reader, all, horizon, &span))
		if (!reader->shape->overwrite || ring_span_intact(reader, &span))
			ring_advance(reader, &span);
}

void drain_discard(struct buffer *buffer)
{
	const struct wisp_geometry *shape = &buffer->spec.geometry;
	u64 horizon = horizon_of(buffer);

	for (u32 ring = 0; ring < wisp_ring_total(shape); ring++) {
		if (buffer_ring_in_use(buffer, ring)) {
			skip_spans(&buffer->readers[ring], spans_in_a_lap(shape), true, horizon);
			ring_release(&buffer->readers[ring]);
		}
		free(holes_take(&buffer->holes[ring]).items);
		holes_forget_before(&buffer->holes[ring], -1ULL);
	}
}

/*
 * Copies up to the head as it stood at the start, and returns the number of spans. When a writer
 * overtakes the copy, what was copied before no longer joins on, and is dropped. Each time, the
 * copy starts further ahead of the writer, so that a slow one still gets the newest records.
 */
static u32 copy_tail(struct ring_reader *reader, u64 horizon, u8 *copy, struct ring_span *spans)
{
	const struct wisp_geometry *shape = reader->shape;
	struct wisp_seal state = {};
	u32 count = 0, copied = 0, overtaken = 0;
	bool reached = false;

	ring_state(reader, &state);
	for (u32 i = 0; i < SNAPSHOT_TRIES * shape->subbuf_count && count < spans_in_a_lap(shape);
	     i++) {
		struct ring_span span;

		if (!ring_peek(reader, true, horizon, &span))
			break;
		if (reached && (span.size || span.overwritten))
			break;
		if (span.overwritten)
			count = copied = span.overwritten = 0;
		if (span.size && copied == shape->subbuf_count)
			break;
		if (!copy_span(reader, &span, copy + copied * wisp_subbuf_size(shape))) {
			count = copied = 0;
			skip_spans(reader, overtaken++, false, horizon);
			continue;
		}
		ring_advance(reader, &span);
		spans[count++] = span;
		copied += !!span.size;
		reached = reader->at.mark.head >= state.mark.head;
		if (reached && !span.more)
			break;
	}
	return count;
}

/* Moves @reader past what it has read. Returns since when the ring has records, or -1. */
static u64 snapshot_ring(struct buffer *buffer, struct writer *writer, u32 ring, u8 *copy,
			 struct allowance *allowance, struct ring_reader *reader)
{
	const struct wisp_geometry *shape = &buffer->spec.geometry;
	autofree struct ring_span *spans = resize(NULL, spans_in_a_lap(shape), sizeof(*spans));
	u32 count = copy_tail(reader, horizon_of(buffer), copy, spans), first = count;
	u64 allowed = min(allowance->for_a_ring, allowance->in_all), keep = 0;
	u64 room = allowed - min(allowed, CTF_OPENING_PACKETS * sizeof(struct ctf_packet_header));

	while (first && room > sizeof(struct ctf_packet_header)) {
		keep = min(room - sizeof(struct ctf_packet_header), spans[--first].size);
		room -= sizeof(struct ctf_packet_header) + keep;
		/* Losses alone take a packet for each end of their interval. */
		if (!spans[first].size)
			room -= min(room, sizeof(struct ctf_packet_header));
	}
	if (first < count)
		allowance->in_all -= allowed - room;
	for (u32 i = first; i < count; i++)
		put_span(buffer, writer, ring, spans[i],
			 i == first ? (struct keep){ keep } : KEEP_ALL);
	return count ? spans->begin : -1ULL;
}

struct snapshot_end {
	struct ring_reader reader;
	hole_list holes;
};

static void give_back(struct holes *holes, const hole_list *list)
{
	vector_for_each(hole, list)
		holes_add(holes, *hole);
}

/* The first snapshot takes the ring's holes, and keeps them for those that follow. */
static void snapshot_holes(struct buffer *buffer, struct writer *writer, u32 ring,
			   struct snapshot_end *end)
{
	if (buffer->snapshot_ends)
		end = &buffer->snapshot_ends[ring];
	else
		end->holes = holes_take(&buffer->holes[ring]);
	vector_for_each(hole, &buffer->holes[ring].reported)
		put_hole(buffer, writer, ring, hole);
	vector_for_each(hole, &end->holes)
		put_hole(buffer, writer, ring, hole);
}

void drain_snapshot(struct buffer *buffer, struct writer *writer, struct allowance *allowance)
{
	u32 rings = wisp_ring_total(&buffer->spec.geometry);
	autofree u8 *copy = resize(NULL, wisp_data_size(&buffer->spec.geometry), 1);
	autofree struct snapshot_end *ends = zalloc_apart(struct snapshot_end, rings);
	u64 oldest = -1ULL;

	for (u32 ring = 0; ring < rings; ring++) {
		struct snapshot_end *end = &ends[ring];

		end->reader = buffer->readers[ring];
		if (buffer_ring_in_use(buffer, ring))
			oldest = min(oldest, snapshot_ring(buffer, writer, ring, copy, allowance,
							   &end->reader));
	}
	/* A hole may concern any CPU, so it stays for as long as any ring reaches back to it. */
	for (u32 ring = 0; ring < rings; ring++) {
		holes_forget_before(&buffer->holes[ring], oldest == -1ULL ? 0 : oldest);
		snapshot_holes(buffer, writer, ring, &ends[ring]);
	}
	if (!buffer->snapshot_ends)
		buffer->snapshot_ends = steal(ends);
}

void drain_end_snapshots(struct buffer *buffer, bool stored)
{
	autofree struct snapshot_end *ends = steal(buffer->snapshot_ends);

	for (u32 ring = 0; ends && ring < wisp_ring_total(&buffer->spec.geometry); ring++) {
		if (!stored)
			give_back(&buffer->holes[ring], &ends[ring].holes);
		else if (buffer->spec.geometry.overwrite)
			holes_remember(&buffer->holes[ring], &ends[ring].holes);
		free(ends[ring].holes.items);
		if (!stored || buffer->spec.geometry.overwrite || !buffer_ring_in_use(buffer, ring))
			continue;
		buffer->readers[ring] = ends[ring].reader;
		ring_release(&buffer->readers[ring]);
	}
}
