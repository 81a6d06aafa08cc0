// SPDX-License-Identifier: MIT
#include "common/ctf/clock.h"

#include "common/base/file.h"
#include "common/base/units.h"

/* Ends known to about 10 ns make the slope good to a few parts in a million. */
#define BASELINE_NS (4 * MILLISECOND)
#define COMPARISONS 32

static struct clock_instant first;

bool ctf_cycles_trusted(void)
{
	struct file_line source = file_read_line(
		AT_FDCWD, "/sys/devices/system/clocksource/clocksource0/current_clocksource");

	return string_is(source.text, "tsc") || string_is(source.text, "arch_sys_counter");
}

/* Of several tries, the one that was interrupted least. */
struct clock_instant ctf_clock_compare(bool cycles, clockid_t other)
{
	struct clock_instant best = {};
	u64 narrowest = -1ULL;

	for (int i = 0; i < COMPARISONS; i++) {
		u64 before = wisp_now(cycles), other_ns = now_ns(other);
		u64 width = wisp_now(cycles) - before;

		if (width <= narrowest) {
			narrowest = width;
			best = (struct clock_instant){ before + width / 2, other_ns };
		}
	}
	return best;
}

void ctf_clock_start_measuring(void)
{
	if (!first.ticks)
		first = ctf_clock_compare(true, CLOCK_MONOTONIC_RAW);
}

static bool is_near(u64 measured, u64 frequency)
{
	return max(measured, frequency) - min(measured, frequency) <= frequency / 1000;
}

static u64 measure_frequency(void)
{
	static u64 frequency;
	struct clock_instant last;
	u64 measured;

	ctf_clock_start_measuring();
	while ((last = ctf_clock_compare(true, CLOCK_MONOTONIC_RAW)).other_ns <
	       first.other_ns + BASELINE_NS) {
		struct timespec rest = timespec_of(first.other_ns + BASELINE_NS - last.other_ns);

		nanosleep(&rest, NULL);
	}
	measured =
		(long double)(last.ticks - first.ticks) * SECOND / (last.other_ns - first.other_ns);
	/* A suspend bends the line. Start a new one. */
	if (frequency && !is_near(measured, frequency)) {
		first.ticks = frequency = 0;
		return measure_frequency();
	}
	/* A coarse counter measures badly, but some firmware states a wrong frequency. */
	frequency = wisp_cycles_stated_frequency();
	return frequency = is_near(measured, frequency) ? frequency : measured;
}

void ctf_clock_resample(struct ctf_clock *clock)
{
	struct clock_instant now = ctf_clock_compare(clock->cycles, CLOCK_REALTIME);

	clock->epoch_ns = now.other_ns - (u64)((long double)now.ticks * SECOND / clock->frequency);
}

struct ctf_clock ctf_clock_make(bool cycles)
{
	struct ctf_clock clock = { cycles, cycles ? measure_frequency() : SECOND };

	ctf_clock_resample(&clock);
	clock.created = wisp_now(cycles);
	return clock;
}
