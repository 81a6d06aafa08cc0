// SPDX-License-Identifier: MIT
#include "tests/unit/unit.h"

#include "common/base/units.h"
#include "consumerd/sink/network/gauge.h"

#define PACKET (256 * KIB)
#define PACKED (PACKET / 8)
#define BURST_MAX_NS (300 * MILLISECOND)

/* A link of a fixed speed, with a queue before it. */
struct model {
	struct link_gauge gauge;
	u64 speed;
	u64 now;
	bool tunnelled; /* its waits seem to be for the collector */
	u64 buffer;	/* what it takes at once after a rest, as a token bucket does */

	u64 burst_began;
	u64 queued; /* since then */
	u64 free_at;
};

static void end_bursts(struct model *link)
{
	while (link->queued && link->now >= min(link->free_at, link->burst_began + BURST_MAX_NS)) {
		u64 took = min(link->free_at - link->burst_began, BURST_MAX_NS);
		u64 left = (link->free_at - link->burst_began - took) * link->speed / SECOND;

		link->burst_began += took;
		gauge_note_burst(&link->gauge, link->queued - left,
				 link->tunnelled && took < BURST_MAX_NS ? 0 : took,
				 link->burst_began);
		link->queued = left;
	}
}

/* Returns whether it went plain. */
static bool send_packet(struct model *link)
{
	bool plain;
	u64 size, at_once = 0;

	end_bursts(link);
	plain = gauge_allows_plain(&link->gauge, PACKET, link->queued, link->now);
	size = plain ? PACKET : PACKED;
	if (!link->queued) {
		link->burst_began = link->free_at = link->now;
		at_once = min(size, link->buffer);
	}
	link->queued += size;
	link->free_at += (size - at_once) * SECOND / link->speed;
	return plain;
}

/* Offers @rate bytes a second for so long, and returns the percentage of packets that go plain. */
static u64 offer(struct model *link, u64 rate, u64 duration)
{
	u64 end = link->now + duration, packets = 0, plain = 0;

	for (; link->now < end; link->now += PACKET * SECOND / rate, packets++)
		plain += send_packet(link);
	return 100 * plain / packets;
}

/* A drainer gives a batch of packets at a time. Returns how many of all those went plain. */
static u64 offer_batches(struct model *link, u32 batches, u64 period)
{
	u64 plain = 0;

	for (u32 packet = 0; packet < 4 * batches; packet++) {
		plain += send_packet(link);
		link->now += packet % 4 == 3 ? period : 100 * MICROSECOND;
	}
	return plain;
}

static void a_link_with_room_gets_every_packet_plain(void **state)
{
	struct model link = { .speed = 1000 * MIB, .now = SECOND };

	assert_in_range(offer_batches(&link, 100, 10 * MILLISECOND), 397, 400);
	assert_int_equal(offer(&link, 300 * MIB, 100 * SECOND), 100);
}

static void one_packet_finds_out_a_slow_link(void **state)
{
	struct model link = { .speed = 12 * MIB, .now = SECOND, .buffer = 128 * KIB };

	assert_int_equal(offer_batches(&link, 40, 20 * MILLISECOND), 1);
}

static void a_trial_takes_no_huge_packet_and_one_thread_at_a_time(void **state)
{
	struct link_gauge gauge = {};

	assert_false(gauge_allows_plain(&gauge, 16 * MIB, 0, SECOND));
	assert_true(gauge_allows_plain(&gauge, PACKET, 0, SECOND));
	assert_false(gauge_allows_plain(&gauge, PACKET, 0, SECOND));
}

static void a_link_without_room_gets_hardly_any(void **state)
{
	for (u64 speed = 128 * KIB; speed <= 128 * MIB; speed *= 4) {
		for (u64 rate = speed; rate <= 4 * speed; rate *= 2) {
			struct model link = { .speed = speed, .now = SECOND, .buffer = PACKED };
			u64 share = offer(&link, rate, 100 * SECOND) * rate / speed;

			/* Of the link's time. One packet holds the slowest for seconds. */
			assert_in_range(share, 0, speed < MIB ? 50 : 10);
			assert_true(link.free_at < link.now + SECOND + PACKET * SECOND / speed);
		}
	}
}

static void a_slow_link_behind_a_tunnel_keeps_a_short_queue(void **state)
{
	struct model link = { .speed = 2 * MIB, .now = SECOND, .tunnelled = true };

	offer(&link, 8 * MIB, 300 * SECOND);
	assert_in_range(offer(&link, 8 * MIB, 100 * SECOND), 0, 5);
	assert_true(link.free_at < link.now + SECOND);
}

static void a_link_that_has_become_fast_is_found_out(void **state)
{
	struct model link = { .speed = 12 * MIB, .now = SECOND };

	offer(&link, 40 * MIB, 600 * SECOND);
	link.speed = 1000 * MIB;
	offer(&link, 40 * MIB, 15 * SECOND);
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
		cmocka_unit_test(one_packet_finds_out_a_slow_link),
		cmocka_unit_test(a_trial_takes_no_huge_packet_and_one_thread_at_a_time),
		cmocka_unit_test(a_link_without_room_gets_hardly_any),
		cmocka_unit_test(a_slow_link_behind_a_tunnel_keeps_a_short_queue),
		cmocka_unit_test(a_link_that_has_become_fast_is_found_out),
		cmocka_unit_test(a_cap_counts_as_the_speed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
