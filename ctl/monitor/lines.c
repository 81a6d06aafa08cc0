// SPDX-License-Identifier: MIT
/* The monitor's samples as lines of text or of JSON. */
#include "ctl/monitor/monitor.h"
#include "monitor/rows.h"

static int even_on_terminal;

const struct poptOption lines_options[] = {
	OPTION_FLAG("lines", 'l', &even_on_terminal,
		    "print a line for each sample instead of the live view"),
	POPT_TABLEEND,
};

bool lines_are_asked_for(const struct monitor *monitor)
{
	return even_on_terminal || want_json || monitor->history.groups;
}

static u32 shown_groups(const struct monitor *monitor)
{
	return monitor->history.groups ?: want_json ? COUNTERS_ALL : HISTORY_OVERVIEW;
}

static int open_lines(struct monitor *monitor, int *fd)
{
	if (monitor->has_purpose && !lines_are_asked_for(monitor))
		return OUTLET_UNWANTED;
	monitor->wanted.groups |= shown_groups(monitor);
	monitor->wanted.recent_log = monitor->history.groups & COUNTERS_BIT(log);
	return 0;
}

static int print_sample(struct monitor *monitor)
{
	autotext struct text lines = {};

	if (want_json) {
		json_auto_t *facts =
			sample_json(monitor->figures, shown_groups(monitor) | COUNTERS_BIT(sample));

		json_print(facts);
	} else {
		history_add(&monitor->history, monitor->figures, &lines);
		fputs(text_string(&lines), stdout);
	}
	if ((!monitor->replaying && fflush(stdout)) || ferror(stdout))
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

const struct outlet lines_outlet = { .open = open_lines,
				     .take = print_sample,
				     .close = print_averages };
