// SPDX-License-Identifier: MIT
/* The ring's two halves against a simple model, under seeded random schedules. */
#include "tests/unit/unit.h"

#include "common/base/memory.h"
#include "consumerd/drain/ring_reader.h"
#include "core/ring_write.h"

#define SINCE 1000

struct world {
	struct wisp_geometry shape;
	struct ring_reader reader;
	uint64_t seed;
	u64 time;
	u64 offered, committed; /* each record holds its number among the committed, and its time */
	u64 read, lost, overwritten;
	bool leaves_notes;
	VECTOR(u64) losses; /* the time of each */
};

struct payload {
	u64 number, time;
	u16 size;
} __packed;

static void write_one(struct world *world, bool die_before_commit)
{
	struct payload payload = { world->committed, 0,
				   sizeof(payload) + random_below(&world->seed, 900) };
	struct wisp_ring *ring = world->reader.ring;
	struct wisp_plan plan;
	u8 *at;

	world->time += random_below(&world->seed, random_below(&world->seed, 8) ? 100 : 1 << 26);
	payload.time = world->time;
	wisp_plan_load(&plan, ring);
	/* Some are lost with room to spare. */
	if (!random_below(&world->seed, 50) ||
	    wisp_plan_place(&plan, ring, &world->shape, payload.size, world->time)) {
		if (world->leaves_notes)
			wisp_ring_note_loss(ring, &world->shape);
		*vector_add(&world->losses) = world->time;
		ring->lost++;
		world->offered++;
		return;
	}
	at = wisp_ring_begin(&plan, ring, &world->shape, (u8 *)world->reader.data, 7);
	memset(at, 0xee, payload.size);
	if (die_before_commit)
		return;
	memcpy(at, &payload, sizeof(payload));
	wisp_ring_commit(&plan, ring, payload.size);
	world->offered++;
	world->committed++;
}

static void check_records(struct world *world, const struct ring_span *span, const u8 *at)
{
	const u8 *end = at + span->size;
	u64 time = span->begin, before = world->read;

	while (at < end) {
		struct wisp_long_header header;
		struct payload payload;
		u32 low = 0;

		memcpy(&header, at, sizeof(header));
		memcpy(&low, at + 2, 3);
		time = header.escape == WISP_LONG_HEADER ? header.time :
							   time + ((low - time) & 0xffffff);
		at += header.escape == WISP_LONG_HEADER ? sizeof(header) : WISP_SHORT_HEADER_SIZE;
		memcpy(&payload, at, sizeof(payload));
		assert_int_equal(payload.number, world->read++ + world->overwritten);
		assert_int_equal(payload.time, time);
		at += payload.size;
	}
	assert_ptr_equal(at, end);
	assert_int_equal(world->read - before, span->count);
	assert_int_equal(time, span->end);
}

static void check_losses(struct world *world, const struct ring_span *span, const u8 *at)
{
	u64 until = span->end > span->begin ? span->end : world->time;
	struct payload first;

	if (span->size) {
		bool is_long = at[0] == 0xff && at[1] == 0xff;

		memcpy(&first,
		       at + (is_long ? sizeof(struct wisp_long_header) : WISP_SHORT_HEADER_SIZE),
		       sizeof(first));
		until = first.time;
	}
	for (u64 i = 0; i < span->lost; i++)
		assert_in_range(world->losses.items[world->lost++], span->since, until);
}

/* The writer may run between the reader's look and its copy. */
static bool read_one(struct world *world, bool all, int writes_meanwhile)
{
	struct ring_span span;
	u8 copy[4096];

	if (!ring_peek(&world->reader, all, world->time, &span))
		return false;
	assert_false(span.damaged);
	while (writes_meanwhile--)
		write_one(world, !random_below(&world->seed, 5));
	if (span.size)
		memcpy(copy, span.bytes, span.size);
	if (world->shape.overwrite && !ring_span_intact(&world->reader, &span))
		return true;
	check_losses(world, &span, copy);
	world->overwritten += span.overwritten;
	if (span.size)
		check_records(world, &span, copy);
	ring_advance(&world->reader, &span);
	ring_release(&world->reader);
	return true;
}

static void every_record_is_read_lost_or_overwritten(void **state)
{
	for (u32 round = 0; round < 60; round++) {
		struct world world = { { 1, 1, 12, 2 << round % 3, round / 3 % 2 },
				       .seed = round,
				       .leaves_notes = round / 6 % 2,
				       .time = SINCE };
		autofree void *rings =
			aligned_alloc(WISP_RING_ALIGN, wisp_rings_size(&world.shape));

		memset(rings, 0, wisp_rings_size(&world.shape));
		world.reader = ring_reader_of(rings, &world.shape, 0, SINCE);
		for (int step = 0; step < 5000; step++) {
			if (random_below(&world.seed, 2 + round))
				write_one(&world, !random_below(&world.seed, 5));
			else
				read_one(&world, random_below(&world.seed, 2),
					 random_below(&world.seed, 12));
		}
		while (read_one(&world, true, 0))
			;
		assert_int_equal(world.read + world.lost + world.overwritten, world.offered);
		assert_true(world.shape.overwrite || !world.overwritten);
		free(world.losses.items);
	}
}

static void a_plan_that_the_reader_has_passed_is_not_taken_for_a_full_ring(void **state)
{
	struct world world = { { 1, 1, 12, 4 }, .seed = 1, .time = SINCE };
	autofree void *rings = aligned_alloc(WISP_RING_ALIGN, wisp_rings_size(&world.shape));
	struct wisp_plan stale = {};

	memset(rings, 0, wisp_rings_size(&world.shape));
	world.reader = ring_reader_of(rings, &world.shape, 0, SINCE);
	while (world.committed < 100) {
		write_one(&world, false);
		read_one(&world, true, 0);
		if (world.committed == 1)
			wisp_plan_load(&stale, world.reader.ring);
	}
	assert_int_equal(wisp_plan_place(&stale, world.reader.ring, &world.shape, 4060, world.time),
			 0);
	assert_true(wisp_plan_turns(&stale));
	free(world.losses.items);
}

static void a_scribbled_control_leads_nobody_astray(void **state)
{
	struct world world = { { 1, 1, 12, 4 }, .seed = 1, .time = SINCE };
	autofree u64 *rings = aligned_alloc(WISP_RING_ALIGN, wisp_rings_size(&world.shape));
	u64 last_end = 0;

	memset(rings, 0, wisp_rings_size(&world.shape));
	world.reader = ring_reader_of(rings, &world.shape, 0, SINCE);
	for (int step = 0; step < 200000; step++) {
		struct ring_span span;

		world.shape.overwrite = step / 1000 % 2;
		if (step % 7 == 0)
			rings[random_below(&world.seed, 64)] =
				random_below(&world.seed, 1ULL << random_below(&world.seed, 40)) -
				9;
		write_one(&world, false);
		if (!ring_peek(&world.reader, step % 2, world.time, &span))
			continue;
		if (span.size)
			assert_in_range(span.bytes - world.reader.data, 0,
					wisp_data_size(&world.shape) - span.size);
		assert_in_range(span.size, 0, wisp_subbuf_size(&world.shape));
		if (span.more && !span.size) {
			assert_in_range(span.end, span.begin, world.time + 1);
		} else {
			assert_in_range(span.begin, last_end, span.end);
			assert_in_range(span.end, span.begin, world.time);
			last_end = span.end;
		}
		ring_advance(&world.reader, &span);
		ring_release(&world.reader);
	}
	free(world.losses.items);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_record_is_read_lost_or_overwritten),
		cmocka_unit_test(a_plan_that_the_reader_has_passed_is_not_taken_for_a_full_ring),
		cmocka_unit_test(a_scribbled_control_leads_nobody_astray),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
