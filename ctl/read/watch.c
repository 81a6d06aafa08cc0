// SPDX-License-Identifier: MIT
/* `wisp watch`: has a child record into a temporary folder, and reports as that trace grows. */
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/signals.h"
#include "ctl/read/report_job.h"
#include "ctl/read/follow.h"
#include "ctl/record/launch.h"
#include "ctl/record/plan.h"
#include "ctl/record/record.h"
#include "ctl/record/relay.h"

#define FLUSH_MARGIN (60 * MILLISECOND) /* how late a flush may be */
#define EVENTS_PERIOD (20 * MILLISECOND)
#define COUNTS_PERIOD_MAX (500 * MILLISECOND)
#define TEXT_INTERVAL (2 * SECOND)

static char *interval;
static int counts, events;

static const struct poptOption options[] = {
	OPTION_TEXT("interval", 'i', &interval, "DURATION",
		    "show the totals so far this often (2s)"),
	OPTION_FLAG("events", 0, &events, "record every event, for the worst cases' details"),
	OPTION_FLAG("count", 0, &counts, "count at the source, or else fail"),
	OPTION_TABLE(filter_options),
	OPTION_TABLE(report_options),
	OPTION_TABLE(record_options),
	POPT_TABLEEND,
};

/* A heat map needs the time of each event, and so does a filter that is not on all of them. */
static bool can_count(const struct report_job *job, struct count_plan *plan)
{
	const struct report *report = job->report;

	if (!report->count || !report->count(job->values, plan) || events)
		return false;
	if (job->answer.style == &svg_style && report->graph == GRAPH_HEAT_MAP)
		return false;
	if (plan->each ? input_filter_needs_reader() : input_is_filtered())
		return false;
	return (counts || !plan->is_risky) && plan_allows_counting(plan);
}

/* Tells the recorder what to take, and gives how often it is to flush. */
static int choose_source(struct report_job *job, struct count_plan *plan, u64 *period)
{
	bool is_counted = job->input.scope.is_counted = can_count(job, plan);
	u64 every = TEXT_INTERVAL;
	int error = interval ? parse_duration(interval, SECOND, &every) : 0;

	if (counts && !is_counted)
		return fail(-EINVAL,
			    "'%s' needs each event, at least with these options; leave out --count",
			    job->report->name);
	*period =
		is_counted ? min(max(every / 4, EVENTS_PERIOD), COUNTS_PERIOD_MAX) : EVENTS_PERIOD;
	if (plan->needs_cgroups)
		plan_want_cgroups();
	plan_watch(job->report, is_counted ? plan : NULL, is_counted ? input_take_filter() : NULL,
		   *period);
	return error;
}

static int start_recording(const char *folder, u64 period, const char **command,
			   const sigset_t *mask, pid_t *child)
{
	int result;

	*child = fork();
	if (*child)
		return *child < 0 ? fail_errno("cannot start to record") : 0;
	sigprocmask(SIG_SETMASK, mask, NULL);
	result = record_scratch(folder, period, command);
	if (result < 0)
		complain("%s", failure());
	_exit(result < 0 ? 1 : result);
}

/* Log rows are printed as they happen, and graphs once at the end. Only totals repeat. */
static int choose_interval(const struct report_job *job, u64 *every)
{
	const struct answer_style *style = job->answer.style;

	*every = style == &text_style && !job->run->log.title ? TEXT_INTERVAL : 0;
	if (interval && style != &text_style && style != &json_style)
		return fail(-EINVAL,
			    "--interval '%s' repeats text or JSON, but not a picture; leave it out",
			    interval);
	return interval ? parse_duration(interval, SECOND, every) : 0;
}

static void show_totals(struct report_job *job, bool repeats)
{
	struct output_file *output = &job->output;

	if (repeats && job->answer.style == &text_style && isatty(output->fd) && !job->run->log.key)
		text_add_string(&output->text, "\033[H\033[J");
	analysis_catch_up(job->analysis);
	report_conclude(job->run);
	output_flush(output);
}

/* While a command runs, every signal is forwarded to it through the recorder. */
static void pass_signals(const struct relay *relay, pid_t recorder)
{
	sigset_t all, ending = ending_signals();
	siginfo_t signal;

	sigfillset(&all);
	while (sigtimedwait(&all, &signal, &(struct timespec){}) > 0) {
		if (sigismember(&ending, signal.si_signo))
			stop_signal = signal.si_signo;
		if (signal.si_signo != SIGCHLD)
			relay_pass(relay, &signal, recorder);
	}
}

static bool has_ended(const struct relay *relay, pid_t recorder, int *status)
{
	if (relay->detector)
		pass_signals(relay, recorder);
	if (!waitpid(recorder, status, WNOHANG | (relay->detector ? WUNTRACED : 0)))
		return false;
	if (WIFSTOPPED(*status))
		relay_suspend(relay, WSTOPSIG(*status), recorder);
	else if (relay->detector)
		relay_pass_last(relay, recorder);
	return !WIFSTOPPED(*status);
}

/* Returns the recorder's wait status. */
static int report_until_exit(struct report_job *job, const struct relay *relay, pid_t recorder,
			     u64 every)
{
	u64 due = now_ns(CLOCK_MONOTONIC) + every;
	bool told = false;
	int status = 0;

	while (!has_ended(relay, recorder, &status)) {
		if (!told && stop_signal && !relay->detector)
			told = !kill(recorder, stop_signal);
		if (!told && (job->output.error || stdout_is_closed()))
			told = !kill(recorder, SIGTERM);
		trace_wait(job->input.trace);
		analysis_run(job->analysis);
		if (job->answer.style == &text_style)
			answer_flush(&job->answer);
		if (every && now_ns(CLOCK_MONOTONIC) >= due) {
			show_totals(job, true);
			report_begin_answer(job->run);
			due = now_ns(CLOCK_MONOTONIC) + every;
		}
	}
	return status;
}

/* The command would inherit these settings, so call this after starting the recorder. */
static void handle_signals(const sigset_t *mask, bool has_command)
{
	sigset_t all;

	sigfillset(&all);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	catch_stop_signals();
	sigprocmask(SIG_SETMASK, has_command ? &all : mask, NULL);
}

static int watch_in(struct report_job *job, const char *folder, const char **command, u64 period,
		    const sigset_t *mask)
{
	__attribute__((cleanup(relay_stop))) struct relay relay = {};
	struct trace_options reading = { .follow_margin = period + FLUSH_MARGIN, .consume = true };
	autofree char *path = string_printf("%s/trace", folder);
	pid_t recorder;
	u64 every;
	int status, error = input_open(&job->input, path, &reading, false);

	if (!error)
		error = report_job_start(job) ?: choose_interval(job, &every);
	if (!error && *command)
		error = relay_start(&relay, command);
	if (!error)
		error = start_recording(path, period, command, mask, &recorder);
	if (error)
		return error;
	handle_signals(mask, *command);
	if (*command)
		launch_close_pipes(true);
	report_begin_answer(job->run);
	status = report_until_exit(job, &relay, recorder, every);
	sigprocmask(SIG_SETMASK, mask, NULL);
	status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	trace_stop_following(job->input.trace);
	/* The recorder has said why it could not start. */
	if (status && !job->input.trace->schemas.count)
		return status;
	analysis_run(job->analysis);
	if (!job->run->has_own_events && report_check_events(job->report, job->analysis))
		complain("none of the events that '%s' needs came; they may need the program to be "
			 "started by 'wisp watch %s -- COMMAND'",
			 job->report->name, job->report->name);
	show_totals(job, every);
	error = output_close(&job->output) ?: trace_check(job->input.trace);
	return error || stop_signal ? error : status;
}

static int watch(const char **arguments)
{
	autofree char *folder = string_printf("%s/wisp-watch-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	autojob struct report_job job = {};
	sigset_t ending = ending_signals(), mask;
	__attribute__((cleanup(count_plan_free))) struct count_plan plan = {};
	u64 period;
	int result = report_job_prepare(&job, arguments[0]) ?: choose_source(&job, &plan, &period);

	if (result)
		return result;
	if (job.answer.style == &html_style)
		return fail(-EINVAL,
			    "a page needs a whole trace; run 'wisp record --for %s', then 'wisp "
			    "report'",
			    arguments[0]);
	if (!mkdtemp(folder))
		return fail_errno("cannot make '%s' for the trace (TMPDIR says where)", folder);
	sigprocmask(SIG_BLOCK, &ending, &mask);
	job.input.scope.hides_tracer = !record_has_process() && !arguments[1];
	result = watch_in(&job, folder, arguments + 1, period, &mask);
	KEEP_FAILURE();
	folder_remove(AT_FDCWD, folder);
	return result == -EPIPE ? 0 : result;
}

TABLE_ROW(command, watch) = {
	.name = "watch",
	.group = GROUP_READ,
	.summary = "Record and show a report, live.",
	.print_more = help_print_reports,
	.usage = "REPORT [-p PID | --cgroup PATH] [-d DURATION] [OPTION]... [-- COMMAND...]",
	.details = "It records what the report needs, for the whole machine unless a process, a "
		   "command or a cgroup is named, and keeps no trace. Where the report allows, it "
		   "counts at the source and records no event.",
	.examples = "  wisp watch exec\n"
		    "  wisp watch runq -d 5s\n"
		    "  wisp watch offcpu -p 1234 -d 10s -o offcpu.svg\n"
		    "  wisp watch open --failed -- make\n",
	.page = "reports.md",
	.options = options,
	.arguments = "REPORT COMMAND",
	.min_arguments = 1,
	.max_arguments = ANY_NUMBER,
	.run = watch,
};
