// SPDX-License-Identifier: MIT
#include "consumerd/drain/drain.h"

#include "common/base/units.h"
#include "consumerd/control/parallel.h"
#include "consumerd/drain/cells.h"
#include "consumerd/session/session.h"

u64 drain_horizon(const struct buffer *buffer)
{
	const struct ctf_clock *clock = &buffer->channel->session->clock;

	return wisp_now(clock->cycles) + 3600 * clock->frequency;
}

bool drain_copy_span(const struct ring_reader *reader, struct ring_span *span, u8 *to)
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

void drain_put_span(struct buffer *buffer, struct writer *writer, u32 ring, struct ring_span span,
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
		drain_put_span(buffer, buffer->writer, ring, span, KEEP_ALL);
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

void drain_put_hole(struct buffer *buffer, struct writer *writer, u32 ring, const struct hole *hole)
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
		drain_put_hole(buffer, writer, ring, hole);
}

u32 drain_spans_in_a_lap(const struct wisp_geometry *shape)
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

	for (u32 done = 0; done < drain_spans_in_a_lap(shape);) {
		u32 in_bulk = bulk_drain(drainer, ring, all, horizon);

		done += 2 * in_bulk ?: 1;
		if (in_bulk)
			continue;
		if (!ring_peek(reader, all, horizon, &span))
			break;
		if (shape->overwrite || READ_ONCE(buffer->spec.foreign)) {
			drainer->scratch = drainer->scratch ?: zalloc(wisp_subbuf_size(shape));
			if (!drain_copy_span(reader, &span, drainer->scratch))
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
	u64 horizon = drain_horizon(buffer);

	if (buffer->cells)
		return cells_drain(drainer, all);
	vector_for_each(ring, &drainer->rings) {
		if (buffer_ring_in_use(buffer, *ring))
			drain_ring(drainer, *ring, all, horizon);
		if (holes_pending(&buffer->holes[*ring]))
			drain_holes(buffer, buffer->writer, *ring);
		if (all && buffer->writer)
			writer_retry(buffer->writer, *ring);
	}
}

static void drain_whole_group(void *buffer, u32 group)
{
	drain_group(&((struct buffer *)buffer)->drainers[group], true);
}

void drain_all(struct buffer *buffer)
{
	parallel_for(topology()->groups, drain_whole_group, buffer);
	if (buffer->writer)
		writer_settle(buffer->writer);
}

void drain_abandoned(struct buffer *buffer, struct writer *writer, u32 ring, u64 stored_until,
		     u64 counted_until)
{
	struct ring_reader *reader = &buffer->readers[ring];
	autofree u8 *copy = zalloc(wisp_subbuf_size(reader->shape));
	u64 horizon = drain_horizon(buffer),
	    tail = ring_take_over(reader, &stored_until, counted_until);
	struct ring_span span;

	for (u32 i = 0;
	     i < drain_spans_in_a_lap(reader->shape) && ring_peek(reader, true, horizon, &span);
	     i++) {
		u64 end = span.position + span.size;

		if (!drain_copy_span(reader, &span, copy))
			continue;
		ring_advance(reader, &span);
		/* Overwritten records are no loss to a flight recorder, and unknown to another. */
		span.overwritten = 0;
		/* A write in bulk may have been cut off between two of its packets. */
		if (ring_span_is_sealed(&span) && span.size && span.end <= stored_until)
			span.lost = 0;
		drain_put_span(buffer, writer, ring, span,
			       (struct keep){ end - min(end, tail), stored_until });
	}
}

void drain_skip_spans(struct ring_reader *reader, u32 count, bool all, u64 horizon)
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
	u64 horizon = drain_horizon(buffer);

	for (u32 ring = 0; ring < wisp_ring_total(shape); ring++) {
		if (buffer_ring_in_use(buffer, ring)) {
			drain_skip_spans(&buffer->readers[ring], drain_spans_in_a_lap(shape), true,
					 horizon);
			ring_release(&buffer->readers[ring]);
		}
		free(holes_take(&buffer->holes[ring]).items);
		holes_forget_before(&buffer->holes[ring], -1ULL);
	}
}
