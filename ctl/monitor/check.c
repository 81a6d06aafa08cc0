// SPDX-License-Identifier: MIT
#include <unistd.h>

#include "ctl/command.h"
#include "monitor/check/screen.h"
#include "monitor/sampler/sampler.h"

#define DEFAULT_DURATION "3s"

static const char *duration_text = DEFAULT_DURATION, *root;
static const char **ignored;
static int every_device, exit_status;

static const struct poptOption options[] = {
	OPTION_TEXT("duration", 'd', &duration_text, "DURATION",
		    "sample for this long (default " DEFAULT_DURATION ")"),
	OPTION_FLAG("all", 'a', &every_device, "show every device, not only the most used"),
	OPTION_LIST("ignore", 0, &ignored, "FINDING",
		    "do not report this finding; may be repeated"),
	OPTION_FLAG("exit-status", 0, &exit_status,
		    "exit with 0 for ok, 1 for a warning, 2 for critical, 3 for unknown"),
	OPTION_TEXT("root", 0, &root, "DIR",
		    "read DIR/proc and DIR/sys, such as a host's from a container"),
	POPT_TABLEEND,
};

static void print_diagnosis(struct diagnosis *diagnosis)
{
	struct screen screen = {
		.colour = isatty(STDOUT_FILENO) && !getenv("NO_COLOR"),
		.every_device = every_device,
	};

	if (want_json) {
		json_auto_t *facts = diagnosis_json(diagnosis);

		json_print(facts);
		return;
	}
	screen_add_diagnosis(&screen, diagnosis);
	fputs(text_string(&screen.text), stdout);
	text_free(&screen.text);
}

/* Gives the severity, or fails. */
static int examine(void)
{
	struct counter_options wanted = {
		.root = root, .groups = COUNTERS_ALL, .thorough = true, .recent_log = true
	};
	autosampler struct counter_sampler *sampler = NULL;
	autosample struct counter_sample *figures = NULL;
	autodiagnosis struct diagnosis diagnosis = { .ignored = ignored };
	u64 duration;
	int error = counter_interval_parse(duration_text, &duration);

	for (const char **id = ignored; !error && id && *id; id++)
		error = diagnosis_check_id(*id, true);
	error = error ?: counter_sampler_open(&wanted, &sampler);
	if (error)
		return error;
	figures = counter_sampler_measure(sampler, duration);
	diagnosis.figures = figures;
	diagnosis.root = counter_sampler_root(sampler);
	diagnose(&diagnosis);
	print_diagnosis(&diagnosis);
	return diagnosis_severity(&diagnosis);
}

static int check(const char **arguments)
{
	int result = examine();

	if (!exit_status)
		return min(result, 0);
	if (result >= 0)
		return result;
	complain("%s", failure());
	return SEVERITY_UNKNOWN;
}

TABLE_ROW(command, check) = {
	.name = "check",
	.group = GROUP_HOST,
	.summary = "Say what slows this machine down, and what to trace next.",
	.usage = "[-d DURATION] [OPTION]...",
	.details = "It samples the use, saturation and errors of each resource, and names the "
		   "processes behind each finding. It needs no daemon.",
	.examples = "  wisp check\n"
		    "  wisp check -d 30s --all\n"
		    "  wisp check --json --exit-status --ignore hot-thread\n",
	.page = "check.md",
	.options = options,
	.run = check,
};
