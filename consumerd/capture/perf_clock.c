// SPDX-License-Identifier: MIT
#include "common/base/units.h"
#include "common/proc/namespace.h"
#include "consumerd/capture/perf_clock.h"
#include "core/cycles.h"

#define TRIES 8

/* The try that was disturbed least. */
static struct perf_instant read_both(bool cycles)
{
	struct perf_instant best = {};
	u64 narrowest = UINT64_MAX;

	if (!cycles) {
		best.session = now_ns(CLOCK_MONOTONIC);
		best.perf = best.session - time_namespace_offset();
		return best;
	}
	for (int try = 0; try < TRIES; try++) {
		u64 before = now_ns(CLOCK_MONOTONIC_RAW);
		u64 session = wisp_cycles();
		u64 width = now_ns(CLOCK_MONOTONIC_RAW) - before;

		if (width < narrowest) {
			narrowest = width;
			best = (struct perf_instant){ before + width / 2 - time_namespace_offset(),
						      session };
		}
	}
	return best;
}

void perf_clock_start(struct perf_clock *clock, bool cycles)
{
	struct perf_instant now = read_both(cycles);

	*clock = (struct perf_clock){ cycles, now, now, 1 };
}

u64 perf_clock_update(struct perf_clock *clock)
{
	struct perf_instant now = read_both(clock->cycles);

	clock->last = now;
	if (now.perf > clock->first.perf)
		clock->slope = (double)(now.session - clock->first.session) /
			       (now.perf - clock->first.perf);
	return now.perf;
}
