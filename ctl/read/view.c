// SPDX-License-Identifier: MIT
/* `wisp view`: prints a trace's events, follows a growing trace, or runs another viewer. */
#include <unistd.h>

#include "analyze/write/print.h"
#include "ctl/read/follow.h"
#include "ctl/read/input.h"
#include "ctl/stream/mirror.h"

#define MARGIN_MAX (60 * SECOND)

static char *margin, *trace_path, *viewer;
static int follow;

static const struct poptOption options[] = {
	OPTION_TEXT("trace-path", 't', &trace_path, "TRACE", "the same as naming it"),
	OPTION_TEXT("viewer", 'e', &viewer, "COMMAND",
		    "run this on the trace instead, such as babeltrace2"),
	OPTION_TABLE(event_options),
	OPTION_FLAG("follow", 'f', &follow, "go on printing as the trace grows"),
	OPTION_TEXT("margin", 0, &margin, "DURATION",
		    "how long --follow waits for idle CPUs (20ms)"),
	POPT_TABLEEND,
};

static int parse_margin(u64 *nanoseconds)
{
	int error = margin ? parse_duration(margin, MILLISECOND, nanoseconds) : 0;

	if (!margin)
		*nanoseconds = follow ? FOLLOW_MARGIN : 0;
	else if (!error && (!follow || *nanoseconds < MILLISECOND || *nanoseconds > MARGIN_MAX))
		return fail(-EINVAL,
			    "--margin '%s' must be from 1ms to 1min, and come with --follow",
			    margin);
	return error;
}

/* Runs until a signal arrives, or until the trace's writers have finished. */
static void follow_trace(struct printer *printer, const struct input *input)
{
	struct trace *trace = input->trace;
	bool was_written = false;
	u64 lost = 0;

	catch_stop_signals();
	if (!trace->being_written && isatty(STDERR_FILENO))
		complain("no session is writing to '%s' yet; Ctrl-C ends the wait", trace->name);
	while (!stop_signal && !trace->stopped && !printer->output->error) {
		print_events(printer, input->scope.filter);
		output_flush(printer->output);
		if (trace->lost > lost)
			complain("warning: %s events were lost about now",
				 show_count(trace->lost - lost).text);
		lost = trace->lost;
		if ((was_written && !trace->being_written) || stdout_is_closed())
			break;
		was_written = trace->being_written;
		trace_wait(trace);
	}
	trace_stop_following(trace);
}

static int run_viewer(const char *name)
{
	autofree char *path = input_path(name);
	autofree const char **words = NULL;
	autofree VECTOR(const char *) command = {};
	int count;

	if (!path)
		return -ENOENT;
	if (mirror_start(&path, false))
		return -EIO;
	if (poptParseArgvString(viewer, &count, &words))
		return fail(-EINVAL, "--viewer '%s' is not a command; check its quotes", viewer);
	for (int i = 0; i < count; i++)
		*vector_add(&command) = words[i];
	*vector_add(&command) = path;
	vector_add(&command);
	execvp(*words, (char *const *)command.items);
	return fail_errno("cannot run the viewer '%s' (to pick events, use --event)", *words);
}

static void explain_silence(const struct input *input)
{
	const struct trace *trace = input->trace;

	if (trace_first_time(trace))
		complain("no event was picked; 'wisp report summary' shows what there is");
	else
		complain("'%s' holds no events%s", trace->name,
			 trace->being_written ? " yet; --follow waits for them" : "");
}

static int print_trace(const char *name)
{
	bool on_terminal = isatty(STDOUT_FILENO);
	struct trace_options reading = { .progress = !on_terminal };
	struct output_file output;
	struct printer printer = { &output, .json = want_json,
				   .colour = on_terminal && !getenv("NO_COLOR") };
	autoinput struct input input = {};
	int error = parse_margin(&reading.follow_margin);

	if (!error)
		error = input_open(&input, name, &reading, true) ?: output_open(&output, NULL);
	if (error)
		return error;
	printer.trace = input.trace;
	if (follow)
		follow_trace(&printer, &input);
	if (!print_events(&printer, input.scope.filter) && !follow && isatty(STDERR_FILENO))
		explain_silence(&input);
	printer_free(&printer);
	return output_close(&output) ?: input_verdict(&input);
}

static int view(const char **arguments)
{
	if (arguments[0] && trace_path)
		return fail(-EINVAL,
			    "'%s' and '%s' are two traces; name one, or the folder above both",
			    arguments[0], trace_path);
	return (viewer ? run_viewer : print_trace)(arguments[0] ?: trace_path);
}

TABLE_ROW(command, view) = {
	.name = "view",
	.group = GROUP_READ,
	.summary = "Print a trace's events in time order.",
	.usage = "[TRACE|SESSION|URL] [OPTION]...",
	.details = "Without a TRACE, it takes the one that was last made. It reads LTTng's traces "
		   "too. Of a damaged trace it prints all that is readable, and exits with 1.",
	.examples = "  wisp view\n"
		    "  wisp view ./trace --begin 1.5s --end 2s --json\n"
		    "  wisp view ./trace --event 'shop:*' --filter 'qty > 10 && item == \"t*\"'\n"
		    "  wisp view --follow\n",
	.page = "view.md",
	.options = options,
	.arguments = "TRACE|SESSION",
	.max_arguments = 1,
	.run = view,
};
