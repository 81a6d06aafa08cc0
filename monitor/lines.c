// SPDX-License-Identifier: MIT
/* The monitor's samples as lines of text or of JSON. */
#include "monitor/monitor.h"
#include "monitor/rows.h"

static u32 shown_groups(const struct monitor *monitor)
{
	return monitor->history.groups ?: monitor->options.json ? COUNTERS_ALL : HISTORY_OVERVIEW;
}

static int open_lines(struct monitor *monitor, int *fd)
{
	monitor->wanted.groups |= shown_groups(monitor);
	monitor->wanted.recent_log = monitor->history.groups & COUNTERS_BIT(log);
	return 0;
}

static int print_sample(struct monitor *monitor)
{
	autotext struct text lines = {};

	if (monitor->options.json) {
		json_auto_t *facts =
			sample_json(monitor->figures, shown_groups(monitor) | COUNTERS_BIT(sample));

		json_print(facts);
	} else {
		history_add(&monitor->history, monitor->figures, &lines);
		fputs(text_string(&lines), stdout);
	}
	if ((!monitor->options.replaying && fflush(stdout)) || ferror(stdout))
		return fail_errno("cannot write to standard output");
	return 0;
}

static int print_averages(struct monitor *monitor)
{
	autotext struct text lines = {};

	history_finish(&monitor->history, &lines);
	fputs(text_string(&lines), stdout);
	return 0;
}

const struct monitor_output lines_output = { .open = open_lines,
					     .take = print_sample,
					     .close = print_averages };
