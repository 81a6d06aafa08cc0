// SPDX-License-Identifier: MIT
#include "consumerd/drain/tail.h"

#include "common/base/guard.h"
#include "common/base/units.h"
#include "consumerd/control/parallel.h"
#include "consumerd/drain/drain.h"

#define SNAPSHOT_TRIES 8
#define COPIES_MAX (256 * MIB) /* each thread holds a copy of one ring */

struct snapshot_end {
	struct ring_reader reader;
	hole_list holes;
	u64 since; /* when its oldest record was written, or -1 */
};

struct snapshot_job {
	struct buffer *buffer;
	struct writer *writer;
	struct allowance *allowance;
	struct snapshot_end *ends;
};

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
	for (u32 i = 0;
	     i < SNAPSHOT_TRIES * shape->subbuf_count && count < drain_spans_in_a_lap(shape); i++) {
		struct ring_span span;

		if (!ring_peek(reader, true, horizon, &span))
			break;
		if (reached && (span.size || span.overwritten))
			break;
		if (span.overwritten)
			count = copied = span.overwritten = 0;
		if (span.size && copied == shape->subbuf_count)
			break;
		if (!drain_copy_span(reader, &span, copy + copied * wisp_subbuf_size(shape))) {
			count = copied = 0;
			drain_skip_spans(reader, overtaken++, false, horizon);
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

static void measure_ring(const struct ring_reader *from, u64 horizon, struct tail_extent *extent)
{
	struct ring_reader reader = *from;
	struct ring_span span;
	bool wrapped = false;
	u64 events = 0, since = 0;

	for (u32 i = 0;
	     i < drain_spans_in_a_lap(reader.shape) && ring_peek(&reader, true, horizon, &span);
	     i++) {
		if (span.overwritten)
			events = since = 0;
		wrapped |= span.overwritten;
		events += span.count;
		since = since ?: span.size ? span.begin : 0;
		ring_advance(&reader, &span);
	}
	extent->events += events;
	extent->whole_since = max(extent->whole_since, wrapped ? since : 0);
}

void tail_measure(struct buffer *buffer, struct tail_extent *extent)
{
	for (u32 ring = 0; ring < wisp_ring_total(&buffer->spec.geometry); ring++)
		if (buffer_ring_in_use(buffer, ring))
			measure_ring(&buffer->readers[ring], drain_horizon(buffer), extent);
}

/* Returns the first of the spans that fit the allowance, and in @keep how much of it does. */
static u32 fit(struct allowance *allowance, const struct ring_span *spans, u32 count, u64 *keep)
{
	GUARD(&allowance->lock);
	u64 allowed = min(allowance->for_a_ring, allowance->in_all);
	u64 room = allowed - min(allowed, CTF_OPENING_PACKETS * sizeof(struct ctf_packet_header));
	u32 first = count;

	while (first && room > sizeof(struct ctf_packet_header)) {
		*keep = min(room - sizeof(struct ctf_packet_header), spans[--first].size);
		room -= sizeof(struct ctf_packet_header) + *keep;
		/* Losses alone take a packet for each end of their interval. */
		if (!spans[first].size)
			room -= min(room, sizeof(struct ctf_packet_header));
	}
	if (first < count)
		allowance->in_all -= allowed - room;
	return first;
}

/* Moves the end's reader past what it has read. */
static void snapshot_ring(const struct snapshot_job *job, u32 ring, u8 *copy)
{
	struct buffer *buffer = job->buffer;
	struct snapshot_end *end = &job->ends[ring];
	autofree struct ring_span *spans =
		resize(NULL, drain_spans_in_a_lap(&buffer->spec.geometry), sizeof(*spans));
	u32 count = copy_tail(&end->reader, drain_horizon(buffer), copy, spans);
	u64 keep = 0;

	for (u32 first = fit(job->allowance, spans, count, &keep), i = first; i < count; i++)
		drain_put_span(buffer, job->writer, ring, spans[i],
			       i == first ? (struct keep){ keep } : KEEP_ALL);
	if (count)
		end->since = spans->begin;
}

static void snapshot_group(void *opaque, u32 group)
{
	const struct snapshot_job *job = opaque;
	struct buffer *buffer = job->buffer;
	autofree u8 *copy = NULL;

	vector_for_each(ring, &buffer->drainers[group].rings) {
		job->ends[*ring] = (struct snapshot_end){ buffer->readers[*ring], .since = -1ULL };
		if (!buffer_ring_in_use(buffer, *ring))
			continue;
		copy = copy ?: resize(NULL, wisp_data_size(&buffer->spec.geometry), 1);
		snapshot_ring(job, *ring, copy);
	}
}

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
		drain_put_hole(buffer, writer, ring, hole);
	vector_for_each(hole, &end->holes)
		drain_put_hole(buffer, writer, ring, hole);
}

void tail_store(struct buffer *buffer, struct writer *writer, struct allowance *allowance)
{
	u32 rings = wisp_ring_total(&buffer->spec.geometry);
	autofree struct snapshot_end *ends = zalloc_apart(struct snapshot_end, rings);
	u64 oldest = -1ULL;

	parallel_for_serving(topology()->groups,
			     COPIES_MAX / wisp_data_size(&buffer->spec.geometry), snapshot_group,
			     &(struct snapshot_job){ buffer, writer, allowance, ends },
			     buffer->channel->session);
	for (u32 ring = 0; ring < rings; ring++)
		oldest = min(oldest, ends[ring].since);
	/* A hole may concern any CPU, so it stays for as long as any ring reaches back to it. */
	for (u32 ring = 0; ring < rings; ring++) {
		holes_forget_before(&buffer->holes[ring], oldest == -1ULL ? 0 : oldest);
		snapshot_holes(buffer, writer, ring, &ends[ring]);
	}
	if (!buffer->snapshot_ends)
		buffer->snapshot_ends = steal(ends);
}

void tail_end_snapshots(struct buffer *buffer, bool stored)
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
		/* Other threads read the rest of it, which never changes, without a lock. */
		buffer->readers[ring].at = ends[ring].reader.at;
		buffer->readers[ring].due = ends[ring].reader.due;
		ring_release(&buffer->readers[ring]);
	}
}
