// SPDX-License-Identifier: MIT
/* The command line of `wisp monitor`. */
#include "monitor/monitor.h"

#include "ctl/monitor/daemon.h"
#include "ctl/read/input.h"
#include "monitor/replay.h"

#define DEFAULT_TOP 10
#define DEFAULT_SIZE "256M"
#define ARCHIVE_SIZE_MIN (256 * KIB)
#define DEFAULT_ADDRESS "127.0.0.1:9346"
#define DEFAULT_REST "1m"

static const char *interval_text = "1s", *duration_text, *shown, *sort, *top_text, *root;
static const char *replayed, *archive, *size_text, *address;
static const char **conditions, *hold_text, *rest_text, *trigger, *session;
static int wide, lines, list, prometheus;

static const struct poptOption options[] = {
	OPTION_TEXT("interval", 'i', &interval_text, "DURATION",
		    "time between samples, from 100ms (default 1s)"),
	OPTION_TEXT("duration", 'd', &duration_text, "DURATION", "stop after this long"),
	OPTION_TEXT("show", 's', &shown, "COUNTERS|all,...",
		    "print these groups of counters, or all"),
	OPTION_FLAG("wide", 'w', &wide, "with every counter that they have"),
	OPTION_TEXT("sort", 0, &sort, "COUNTER", "order rows by this counter"),
	OPTION_TEXT("top", 0, &top_text, "COUNT",
		    "rows of processes, cgroups and such (default 10; 0 for all)"),
	OPTION_FLAG("lines", 'l', &lines, "print a line for each sample instead of the live view"),
	OPTION_FLAG("list", 0, &list, "list the groups and their counters"),
	OPTION_TEXT("archive", 'o', &archive, "DIR", "keep the samples in this folder, as a trace"),
	OPTION_TEXT("max-size", 0, &size_text, "SIZE",
		    "dropping the oldest past this size (default " DEFAULT_SIZE ")"),
	OPTION_TEXT("read", 'r', &replayed, "TRACE",
		    "take the samples from an archive, or any trace with counters"),
	OPTION_TABLE(input_options),
	OPTION_FLAG("prometheus", 0, &prometheus, "serve http://" DEFAULT_ADDRESS "/metrics"),
	OPTION_TEXT("listen", 0, &address, "[ADDRESS:]PORT", "serve it there instead"),
	OPTION_LIST("when", 0, &conditions, "THRESHOLD|FINDING",
		    "fire on 'GROUP.COUNTER>LIMIT', or on a finding of 'wisp check'"),
	OPTION_TEXT("hold", 0, &hold_text, "DURATION", "only once it has been true for this long"),
	OPTION_TEXT("rest", 0, &rest_text, "DURATION",
		    "then not again for this long (default " DEFAULT_REST ")"),
	OPTION_TEXT("trigger", 0, &trigger, "TRIGGER", "and then fire this trigger"),
	OPTION_TEXT("snapshot", 0, &session, "SESSION", "and then take a snapshot of this session"),
	OPTION_TEXT("root", 0, &root, "DIR",
		    "read DIR/proc and DIR/sys, such as a host's from a container"),
	POPT_TABLEEND,
};

static bool is_any_given(const struct poptOption *option)
{
	for (; option->arg; option++)
		if (option->argInfo == POPT_ARG_INCLUDE_TABLE ? is_any_given(option->arg) :
								!!*(char **)option->arg)
			return true;
	return false;
}

static int parse_sampling(struct monitor *monitor)
{
	u64 duration = 0, top = DEFAULT_TOP;
	int error = counter_interval_parse(interval_text, &monitor->options.interval);

	if (!error && duration_text)
		error = parse_duration(duration_text, SECOND, &duration);
	if (!error && top_text)
		error = parse_number(top_text, UINT32_MAX, &top);
	if (!error && shown)
		error = counter_groups_parse(shown, &monitor->history.groups);
	if (error)
		return error;
	if (duration_text && replayed)
		return fail(-EINVAL,
			    "--duration '%s' does not apply to --read; use --begin and --end",
			    duration_text);
	if (!replayed && is_any_given(input_options))
		return fail(-EINVAL,
			    "--begin, --end and --filter apply to an archive; add --read DIR");
	monitor->options.samples =
		duration_text ? max(duration / monitor->options.interval, 1) : UINT64_MAX;
	monitor->options.lines = lines || want_json || monitor->history.groups;
	monitor->history.top = top;
	return history_check(&monitor->history);
}

static int parse_outputs(struct monitor_options *parsed)
{
	int error;

	if (size_text && !archive)
		return fail(-EINVAL, "--max-size '%s' needs --archive DIR", size_text);
	if (parsed->listen && replayed)
		return fail(-EINVAL, "Prometheus takes only present counters; leave out --read");
	if (!conditions && (hold_text || rest_text || trigger || session))
		return fail(-EINVAL, "--hold, --rest, --trigger and --snapshot need a condition; "
				     "add one like --when 'cpu.busy>90'");
	if ((trigger || session) && replayed)
		return fail(-EINVAL, "'%s' cannot act on the past; leave it or --read out",
			    trigger ?: session);
	error = parse_size(size_text ?: DEFAULT_SIZE, &parsed->archive_size);
	if (!error && parsed->archive_size < ARCHIVE_SIZE_MIN)
		return fail(-ERANGE, "'%s' is too small for an archive; give it 256k or more",
			    size_text);
	error = error ?: parse_duration(hold_text ?: "0", SECOND, &parsed->alarm_hold);
	return error ?: parse_duration(rest_text ?: DEFAULT_REST, SECOND, &parsed->alarm_rest);
}

static json_t *describe_group(enum counter_group_id group)
{
	json_t *counters = json_array();

	counter_for_each(counter, group)
		json_array_append_new(
			counters,
			json_pack("{ss sb ss ss*}", "name", counter_field_name(counter).text,
				  "label", counter_is_label(counter), "meaning", counter->meaning,
				  "metric",
				  counter_is_metric(counter) ? counter_metric_name(counter).text :
							       NULL));
	return json_pack("{ss ss so}", "name", counter_groups[group].name, "meaning",
			 counter_groups[group].meaning, "counters", counters);
}

static void print_group(enum counter_group_id group)
{
	printf("%s: %s\n", counter_groups[group].name, counter_groups[group].meaning);
	counter_for_each(counter, group)
		printf("  %-26s %s\n", counter_field_name(counter).text, counter->meaning);
}

static int list_counters(u32 groups)
{
	json_auto_t *result = json_object();
	json_t *described = json_get_array(result, "groups");

	counter_groups_for_each(group, groups) {
		if (want_json)
			json_array_append_new(described, describe_group(group));
		else
			print_group(group);
	}
	if (want_json)
		json_print(result);
	return 0;
}

static void on_alarm(void)
{
	daemon_run_actions(trigger, session);
}

static int replay_archive(struct monitor *monitor)
{
	autoinput struct input input = {};
	autoreplay struct replay replay = { .groups = monitor->wanted.groups };
	int error = input_open(&input, replayed, &(struct trace_options){}, true);
	struct counter_sample *figures;

	replay.trace = input.trace;
	replay.filter = input.scope.filter;
	while (!error && (figures = replay_next(&replay)))
		error = monitor_take(monitor, figures);
	if (!error && !monitor->figures && !input.trace->damaged)
		return fail(-ENODATA,
			    "'%s' has no counters for that time; record some with 'wisp monitor "
			    "--archive DIR' or 'wisp record --counters'",
			    replayed);
	return error ?: input_verdict(&input);
}

static int run_monitor(const char **arguments)
{
	struct monitor monitor = {
		.options = {
			.replaying = replayed,
			.json = want_json,
			.archive = archive,
			.listen = address ?: prometheus ? DEFAULT_ADDRESS : NULL,
			.add_metrics = daemon_add_metrics,
			.alarms = conditions,
			.on_alarm = on_alarm,
		},
		.history = { .wide = wide, .sort = sort },
		.wanted = { .root = root },
	};
	int error = parse_sampling(&monitor);

	if (!error && list)
		return list_counters(monitor.history.groups ?: COUNTERS_ALL);
	error = error ?: parse_outputs(&monitor.options) ?: monitor_open(&monitor);
	/* A misspelt name should show now, and not when the alarm fires. */
	error = error ?: daemon_check_actions(trigger, session);
	if (!error)
		error = replayed ? replay_archive(&monitor) : monitor_run(&monitor);
	return monitor_close(&monitor, error);
}

TABLE_ROW(command, monitor) = {
	.name = "monitor",
	.group = GROUP_HOST,
	.summary = "Watch the machine's counters: live, in an archive, or for Prometheus.",
	.usage = "[OPTION]...",
	.details = "On a terminal it shows a live view, and otherwise a line for each sample. It "
		   "listens on the network only with --prometheus or --listen.",
	.examples = "  wisp monitor\n"
		    "  wisp monitor --show disk,process --sort written -d 10s\n"
		    "  wisp monitor --archive ./history --max-size 100M --prometheus\n"
		    "  wisp monitor --read ./history --begin 14:00 --end 14:05 --show cpu\n"
		    "  wisp monitor --when 'pressure.cpu_some>50' --hold 3s --snapshot flight\n",
	.page = "monitor.md",
	.options = options,
	.run = run_monitor,
};
