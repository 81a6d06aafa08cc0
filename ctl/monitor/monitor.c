// SPDX-License-Identifier: MIT
#include "ctl/monitor/monitor.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "common/base/signals.h"
#include "ctl/monitor/list.h"
#include "ctl/read/input.h"
#include "monitor/replay.h"

#define DEFAULT_TOP 10

/* The last two show the samples, unless one before them is what the user came for. */
static const struct outlet *const outlets[] = {
	&archive_outlet, &endpoint_outlet, &alarm_outlet, &dashboard_outlet, &lines_outlet,
};

#define OUTLET_COUNT ARRAY_SIZE(outlets)

enum {
	WATCH_TIMER = OUTLET_COUNT,
	WATCH_SIGNALS,
	WATCH_COUNT
};

struct run {
	struct monitor monitor;
	bool open[OUTLET_COUNT];
	struct pollfd watched[WATCH_COUNT];
	u64 samples_left;
};

static const char *interval_text = "1s", *duration_text, *shown, *sort, *top_text, *archive, *root;
static int wide, list;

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
	OPTION_TABLE(lines_options),
	OPTION_FLAG("list", 0, &list, "list the groups and their counters"),
	OPTION_TABLE(archive_options),
	OPTION_TEXT("read", 'r', &archive, "TRACE",
		    "take the samples from an archive, or any trace with counters"),
	OPTION_TABLE(input_options),
	OPTION_TABLE(endpoint_options),
	OPTION_TABLE(alarm_options),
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

static int parse_options(struct run *run)
{
	struct monitor *monitor = &run->monitor;
	u64 duration = 0, top = DEFAULT_TOP;
	int error = counter_interval_parse(interval_text, &monitor->interval);

	if (!error && duration_text)
		error = parse_duration(duration_text, SECOND, &duration);
	if (!error && top_text)
		error = parse_number(top_text, UINT32_MAX, &top);
	if (!error && shown)
		error = counter_groups_parse(shown, &monitor->history.groups);
	if (error)
		return error;
	if (duration_text && archive)
		return fail(-EINVAL,
			    "--duration '%s' does not apply to --read; use --begin and --end",
			    duration_text);
	if (!archive && is_any_given(input_options))
		return fail(-EINVAL,
			    "--begin, --end and --filter apply to an archive; add --read DIR");
	run->samples_left = duration_text ? max(duration / monitor->interval, 1) : UINT64_MAX;
	monitor->history.top = top;
	monitor->history.sort = sort;
	monitor->history.wide = wide;
	monitor->wanted.root = root;
	monitor->replaying = archive;
	return history_check(&monitor->history);
}

static int open_outlets(struct run *run)
{
	for (size_t i = 0; i < WATCH_COUNT; i++)
		run->watched[i] = (struct pollfd){ .fd = -1, .events = POLLIN };
	for (size_t i = 0; i < OUTLET_COUNT; i++) {
		int result = outlets[i]->open(&run->monitor, &run->watched[i].fd);

		if (result < 0)
			return result;
		run->open[i] = result != OUTLET_UNWANTED;
		run->monitor.has_purpose |= run->open[i];
	}
	return 0;
}

/* The first failure is the one to report. */
static int close_outlets(struct run *run, int error)
{
	autofree char *first = error ? string_copy(failure()) : NULL;
	int later = 0;

	for (size_t i = OUTLET_COUNT; i--;)
		if (run->open[i])
			later = outlets[i]->close(&run->monitor) ?: later;
	return error ? fail(error, "%s", first) : later;
}

/* Takes @figures. */
static int hand_out(struct run *run, struct counter_sample *figures)
{
	int error = 0;

	counter_sample_free(run->monitor.figures);
	run->monitor.figures = figures;
	for (size_t i = 0; i < OUTLET_COUNT && !error; i++)
		if (run->open[i] && outlets[i]->take)
			error = outlets[i]->take(&run->monitor);
	return error;
}

static int replay_archive(struct run *run)
{
	autoinput struct input input = {};
	autoreplay struct replay replay = { .groups = run->monitor.wanted.groups };
	int error = input_open(&input, archive, &(struct trace_options){}, true);
	struct counter_sample *figures;

	replay.trace = input.trace;
	replay.filter = input.scope.filter;
	while (!error && (figures = replay_next(&replay)))
		error = hand_out(run, figures);
	if (!error && !run->monitor.figures && !input.trace->damaged)
		return fail(-ENODATA,
			    "'%s' has no counters for that time; record some with 'wisp monitor "
			    "--archive DIR' or 'wisp record --counters'",
			    archive);
	return error ?: input_verdict(&input);
}

static int watch_signals(void)
{
	sigset_t ending = ending_signals();

	sigaddset(&ending, SIGQUIT);
	sigprocmask(SIG_BLOCK, &ending, NULL);
	return signalfd(-1, &ending, SFD_CLOEXEC);
}

/* Samples that fall due while it is held up are not made good: the next covers a longer time. */
static int tick(struct run *run)
{
	u64 due;

	if (read(run->watched[WATCH_TIMER].fd, &due, sizeof(due)) != sizeof(due))
		return 0;
	run->samples_left -= min(due, run->samples_left);
	run->monitor.done |= !run->samples_left;
	/* With many processes the old figures are worth freeing before the new are made. */
	counter_sample_free(steal(run->monitor.figures));
	return hand_out(run, counter_sampler_next(run->monitor.sampler));
}

static int sample_machine(struct run *run)
{
	struct monitor *monitor = &run->monitor;
	struct itimerspec period = { timespec_of(monitor->interval),
				     timespec_of(monitor->interval) };
	autoclose int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC),
		      signals = watch_signals();
	int error;

	if (timer < 0 || signals < 0 || timerfd_settime(timer, 0, &period, NULL))
		return fail_errno("cannot start a timer");
	run->watched[WATCH_TIMER].fd = timer;
	run->watched[WATCH_SIGNALS].fd = signals;
	error = counter_sampler_open(&monitor->wanted, &monitor->sampler);
	while (!error && !monitor->done) {
		if (poll(run->watched, WATCH_COUNT, -1) < 0)
			continue;
		monitor->done = run->watched[WATCH_SIGNALS].revents;
		for (size_t i = 0; i < OUTLET_COUNT; i++)
			if (run->watched[i].revents)
				outlets[i]->attend(monitor);
		if (run->watched[WATCH_TIMER].revents)
			error = tick(run);
	}
	return error;
}

static int monitor_machine(const char **arguments)
{
	struct run run = {};
	int error = parse_options(&run);

	if (!error && list)
		return list_counters(run.monitor.history.groups ?: COUNTERS_ALL);
	error = error ?: open_outlets(&run);
	if (!error)
		error = archive ? replay_archive(&run) : sample_machine(&run);
	error = close_outlets(&run, error);
	counter_sample_free(run.monitor.figures);
	counter_sampler_close(run.monitor.sampler);
	return error;
}

TABLE_ROW(command, monitor) = {
	.name = "monitor",
	.group = GROUP_MACHINE,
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
	.run = monitor_machine,
};
