// SPDX-License-Identifier: MIT
/* By layout: what is written for one CPU, or by one drainer, has its cache lines to itself. */
#include "tests/unit/unit.h"

#include "consumerd/drain/drainer.h"
#include "consumerd/drain/ring_reader.h"
#include "consumerd/drain/tally.h"
#include "ust/buffer.h"

#define line_of(type, member) (offsetof(type, member) / WISP_CACHE_LINE)
#define assert_apart(type) assert_int_equal(__alignof__(type) % WISP_CACHE_LINE, 0)

static void neighbours_in_an_array_share_no_line(void **state)
{
	assert_apart(struct ring_handle);
	assert_apart(struct wisp_doorbell);
	assert_apart(struct ring_reader);
	assert_apart(struct drainer);
	assert_apart(struct tally);
}

static void a_rings_writer_and_reader_write_different_lines(void **state)
{
	assert_int_equal(line_of(struct wisp_ring, count), line_of(struct wisp_ring, owner));
	assert_true(line_of(struct wisp_ring, owner) < line_of(struct wisp_ring, tail));
	assert_true(line_of(struct wisp_ring, storing_lost) < line_of(struct wisp_ring, seal));
}

static void rings_of_every_shape_start_on_pages_of_their_own(void **state)
{
	struct wisp_geometry shape = { .cpus = 37, .levels = 3 };

	for (shape.subbuf_shift = WISP_SUBBUF_SHIFT_MIN; shape.subbuf_shift < 24;
	     shape.subbuf_shift++) {
		for (shape.subbuf_count = WISP_SUBBUF_COUNT_MIN;
		     shape.subbuf_count <= WISP_SUBBUF_COUNT_MAX; shape.subbuf_count *= 2) {
			u64 rings = wisp_rings_offset(&shape);
			u64 page = wisp_data_size(&shape) < WISP_HUGE_PAGE ? 4096 : WISP_HUGE_PAGE;

			assert_true(rings >= sizeof(struct wisp_ring_file));
			assert_int_equal((rings + wisp_control_offset(&shape, 5)) % 4096, 0);
			assert_int_equal((rings + wisp_data_offset(&shape, 5)) % page, 0);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(neighbours_in_an_array_share_no_line),
		cmocka_unit_test(a_rings_writer_and_reader_write_different_lines),
		cmocka_unit_test(rings_of_every_shape_start_on_pages_of_their_own),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
