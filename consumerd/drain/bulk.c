// SPDX-License-Identifier: MIT
#include "consumerd/drain/bulk.h"

#include "common/base/units.h"
#include "consumerd/drain/buffer.h"
#include "consumerd/session/session.h"

#define SIZE_MIN (128 * KIB)		/* for one write, so that padding stays a small share */
#define SUBBUF_MIN (64 * KIB)		/* likewise */
#define SAMPLE_MIN (32 * KIB)		/* a smaller span gives no reliable rate */
#define STALL_MIN_NS (50 * MILLISECOND) /* virtual disks stall for 20 to 40 ms every second */
#define STALL_HALF_LIFE_NS (10 * SECOND)
#define CACHED_NS (100 * MILLISECOND)

static u64 stall_to_expect(const struct disk_latency *latency, u64 now)
{
	u64 halvings = (now - latency->stalled_at) / STALL_HALF_LIFE_NS;

	return max(latency->stall_ns >> min(halvings, 63), STALL_MIN_NS);
}

/* A sub-buffer's first record has a full timestamp, which excludes the idle time before it. */
static u64 duration_of(const struct ring_span *span, const struct wisp_geometry *shape)
{
	struct wisp_long_header first = {};

	if (!(span->position & (wisp_subbuf_size(shape) - 1)))
		memcpy(&first, span->bytes, sizeof(first));
	return span->end - min(max(span->begin, first.time), span->end);
}

/* Whether the ring has room for so long, at the rate of the fastest of these spans. */
static bool can_wait(const struct buffer *buffer, u32 ring, const struct ring_span *spans,
		     u32 count, u64 wait_ns)
{
	const struct ring_reader *reader = &buffer->readers[ring];
	const struct channel *channel = buffer->channel;
	double room = reader->data_size - min(ring_usage(reader), reader->data_size);
	double ticks = (double)wait_ns / SECOND * channel->session->clock.frequency;

	if ((u64)channel->blocking_timeout_ns >= wait_ns)
		return true;
	for (const struct ring_span *span = spans; span < spans + count; span++)
		if (span->size >= SAMPLE_MIN &&
		    room * duration_of(span, reader->shape) < ticks * span->size)
			return false;
	return true;
}

/* Other users' rings, and those that overwrite, have to be copied anyway. */
static bool allows_direct(const struct buffer *buffer)
{
	return buffer->writer && writer_takes_bulk(buffer->writer) &&
	       !buffer->spec.geometry.overwrite && !READ_ONCE(buffer->spec.foreign) &&
	       wisp_subbuf_size(&buffer->spec.geometry) >= SUBBUF_MIN;
}

/*
 * Takes at most half the ring, so that blocked writers can fill the other half meanwhile. The first
 * span must have no losses: it becomes two packets, and recovery could not tell which had them.
 */
static u32 gather(struct ring_reader *ahead, bool all, u64 horizon, struct ring_span *spans)
{
	u32 most = min(ahead->shape->subbuf_count / 2, WRITER_BULK_MAX), count = 0;
	u64 size = 0;

	while (count < most && ring_peek(ahead, all, horizon, &spans[count]) && spans[count].size &&
	       (count || !spans->lost)) {
		const struct ring_span *span = &spans[count++];

		ring_advance(ahead, span);
		size += span->size;
		if (!ring_span_is_sealed(span))
			break;
	}
	return size >= SIZE_MIN ? count : 0;
}

u32 bulk_drain(struct drainer *drainer, u32 ring, bool all, u64 horizon)
{
	struct buffer *buffer = drainer->buffer;
	struct ring_reader ahead = buffer->readers[ring];
	struct ring_span spans[WRITER_BULK_MAX];
	struct disk_latency *latency = &drainer->latency;
	u32 count = allows_direct(buffer) ? gather(&ahead, all, horizon, spans) : 0;
	u64 began, took;

	if (!count)
		return 0;
	began = now_ns(CLOCK_MONOTONIC);
	if (!can_wait(buffer, ring, spans, count, 2 * stall_to_expect(latency, began)))
		latency->cached_until = began + CACHED_NS;
	if (began < latency->cached_until)
		return 0;
	/* This may find the buffer damaged, which rules out direct writes. */
	if (buffer->spec.catch_up)
		buffer->spec.catch_up(buffer);
	ring_announce(&ahead, &spans[count - 1]);
	if (!allows_direct(buffer) || !writer_put_bulk(buffer->writer, ring, spans, count))
		return 0;
	ring_advance(&buffer->readers[ring], &spans[count - 1]);
	ring_release(&ahead);
	took = now_ns(CLOCK_MONOTONIC) - began;
	if (took > stall_to_expect(latency, began))
		*latency = (struct disk_latency){ took, began };
	return count;
}
