// SPDX-License-Identifier: MIT
/*
 * A ring as another user may have left it: its control, its seals, then records, which every
 * sub-buffer starts with. A span lies inside one sub-buffer and its times never go back; what the
 * walk keeps of it is sound when walked again.
 * Covers: consumerd/drain/ring_reader consumerd/drain/events
 */
#include "consumerd/drain/events.h"
#include "tests/fuzz/fuzz.h"

#define SUBBUFS 4
#define HORIZON (1ULL << 40)

static struct events events;

static __attribute__((constructor)) void declare_events(void)
{
	for (u16 id = 0; id < 3; id++) {
		struct ctf_schema *schema = ctf_schema_new("event");

		if (id == 1)
			ctf_add_string(schema, "text");
		if (id == 2)
			ctf_add(schema, "items", WISP_SEQUENCE_OF(sizeof(u32), sizeof(u8)));
		events_add(&events, id, schema);
	}
}

static void walk(struct ring_span span, struct keep keep)
{
	autofree u8 *copy = copy_of(span.bytes, span.size);
	struct ring_span again;

	span.bytes = copy;
	events_walk(&events, NULL, &span, keep);
	again = span;
	require(span.size <= keep.bytes && events_walk(&events, NULL, &again, KEEP_ALL));
	require(again.count <= span.count && again.end == span.end);
}

static void fill(struct ring_reader *reader, struct cursor input)
{
	const struct wisp_geometry *shape = reader->shape;
	struct wisp_ring *ring = reader->ring;

	ring->count = cursor_get(&input, u64);
	ring->mark[ring->count & 1] = cursor_get(&input, struct wisp_mark);
	ring->lost = cursor_get(&input, u64);
	ring->tail = cursor_get(&input, u64);
	ring->lost_reported = cursor_get(&input, u64);
	cursor_copy(&input, ring->seal, 2 * SUBBUFS * sizeof(*ring->seal));
	for (u64 at = 0; at < wisp_data_size(shape); at += wisp_subbuf_size(shape))
		memcpy((u8 *)reader->data + at, input.at, min(input.left, wisp_subbuf_size(shape)));
	cursor_copy(&(struct cursor){ input.at, input.left }, wisp_loss_note_of(ring, shape, 0),
		    SUBBUFS * sizeof(struct wisp_loss_note));
	ring->storing_until = cursor_get(&input, u8);
	ring->storing_lost = cursor_get(&input, u64);
}

void fuzz(struct cursor input)
{
	struct {
		u8 overwrite, take_over, all, kept;
	} way = cursor_get(&input, __typeof__(way));
	struct wisp_geometry shape = { .cpus = 1,
				       .levels = 1,
				       .subbuf_shift = WISP_SUBBUF_SHIFT_MIN,
				       .subbuf_count = SUBBUFS,
				       .overwrite = way.overwrite & 1 };
	autofree u8 *memory = aligned_alloc(WISP_RING_ALIGN, wisp_rings_size(&shape));
	struct ring_reader reader =
		ring_reader_of(memset(memory, 0, wisp_rings_size(&shape)), &shape, 0, 0);
	struct ring_span span;
	u64 time = 0;

	fill(&reader, input);
	if (way.take_over)
		ring_take_over(&reader, &(u64){ way.kept }, way.take_over);
	for (int i = 0; i <= SUBBUFS && ring_peek(&reader, way.all, HORIZON, &span); i++) {
		/* Losses may lie among the records before them. */
		bool among = span.more && !span.size;

		require((among || span.begin >= time) && span.end >= span.begin &&
			span.lost < WISP_LOST_MAX);
		if (span.size) {
			u64 start = span.bytes - reader.data, subbuf = wisp_subbuf_size(&shape);

			require(start < wisp_data_size(&shape) &&
				start % subbuf + span.size <= subbuf);
			require(span.end <= HORIZON && span.count <= span.size);
			ring_span_intact(&reader, &span);
			walk(span, way.kept ? (struct keep){ way.kept } : KEEP_ALL);
		}
		time = among ? time : span.end;
		ring_advance(&reader, &span);
		ring_release(&reader);
	}
}
