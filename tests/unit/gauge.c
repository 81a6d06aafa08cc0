// SPDX-License-Identifier: MIT
#include "tests/unit/unit.h"

#include "common/base/units.h"
#include "consumerd/sink/network/gauge.h"

#define PACKET (256 * KIB)
#define PACKED (PACKET / 8)

/* A link of a fixed speed, with a queue before it. */
struct model {
	struct link_gauge gauge;
	u64 speed;
	u64 now;
	u64 free_at;
	bool tunnelled; /* its waits seem to be for the collector */
};

/* Offers @rate bytes a second for so long, and returns the percentage of packets that go plain. */
static u64 offer(struct model *link, u64 rate, u64 duration)
{
	u64 end = link->now + duration, packets = 0, plain = 0;

	for (; link->now < end; link->now += PACKET * SECOND / rate, packets++) {
		u64 queued_ns = link->free_at - min(link->free_at, link->now), size, took;

		link->gauge.sender_waits = queued_ns;
		size = gauge_allows_plain(&link->gauge, PACKET, queued_ns * link->speed / SECOND,
					  link->now) ?
			       PACKET :
			       PACKED;
		plain += size == PACKET;
		took = size * SECOND / link->speed;
		link->free_at = link->now + queued_ns + took;
		gauge_note_sent(&link->gauge, size, link->tunnelled ? 0 : took, link->free_at);
	}
	return 100 * plain / packets;
}

static void a_link_with_room_gets_every_packet_plain(void **state)
{
	struct model link = { .speed = 1000 * MIB, .now = SECOND };

	assert_int_equal(offer(&link, 300 * MIB, 100 * SECOND), 100);
}

static void a_link_without_room_gets_hardly_any(void **state)
{
	for (u64 rate = 8 * MIB; rate <= 64 * MIB; rate *= 2) {
		struct model link = { .speed = 12 * MIB, .now = SECOND };

		assert_in_range(offer(&link, rate, 100 * SECOND), 0, 3);
		assert_true(link.free_at < link.now + SECOND);
	}
}

static void a_slow_link_behind_a_tunnel_keeps_a_short_queue(void **state)
{
	struct model link = { .speed = 2 * MIB, .now = SECOND, .tunnelled = true };

	offer(&link, 8 * MIB, 300 * SECOND);
	assert_in_range(offer(&link, 8 * MIB, 100 * SECOND), 0, 3);
	assert_true(link.free_at < link.now + SECOND);
}

static void a_link_that_has_become_fast_is_found_out(void **state)
{
	struct model link = { .speed = 12 * MIB, .now = SECOND };

	offer(&link, 40 * MIB, 600 * SECOND);
	link.speed = 1000 * MIB;
	offer(&link, 40 * MIB, 70 * SECOND);
	assert_int_equal(offer(&link, 40 * MIB, 10 * SECOND), 100);
}

static void a_cap_counts_as_the_speed(void **state)
{
	struct model link = { { .cap = 10 * MIB }, 1000 * MIB, SECOND };

	assert_int_equal(offer(&link, 4 * MIB, 10 * SECOND), 100);
	assert_in_range(offer(&link, 8 * MIB, 10 * SECOND), 0, 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_link_with_room_gets_every_packet_plain),
		cmocka_unit_test(a_link_without_room_gets_hardly_any),
		cmocka_unit_test(a_slow_link_behind_a_tunnel_keeps_a_short_queue),
		cmocka_unit_test(a_link_that_has_become_fast_is_found_out),
		cmocka_unit_test(a_cap_counts_as_the_speed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
