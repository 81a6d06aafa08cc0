// SPDX-License-Identifier: MIT
/* A report, as it would stand in analyze/report/: how late the beats of source.c came. */
#include "analyze/report.h"

struct pulse {
	struct report_run run;
	u64 previous;
	struct histogram delays;
};

static void on_beat(void *state, const struct hit *hit)
{
	struct pulse *pulse = state;

	if (pulse->previous)
		histogram_add(hit->pool, &pulse->delays,
			      elapsed(pulse->previous + hit_integer(hit, 0), hit->time));
	pulse->previous = hit->time;
}

static void conclude(void *state, struct answer *answer)
{
	struct pulse *pulse = state;

	answer_finding(answer, "No beat came more than %s late.",
		       show_duration(pulse->delays.max).text);
	answer_histogram(answer, "delay", "Delay", CELL_DURATION, &pulse->delays);
}

TABLE_ROW(report, pulse) = {
	.name = "pulse",
	.summary = "How late the daemon's heartbeats came.",
	.needs = { "heartbeat:beat" },
	.size = sizeof(struct pulse),
	.handlers = HANDLERS(HANDLE_IN_SCOPE("heartbeat:beat", on_beat, "period_ns")),
	.conclude = conclude,
};
