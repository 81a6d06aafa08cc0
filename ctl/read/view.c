// SPDX-License-Identifier: MIT
#include <unistd.h>

#include "analyze/write/print.h"
#include "ctl/read/input.h"

static const struct poptOption options[] = {
	OPTION_TABLE(input_options),
	POPT_TABLEEND,
};

static int view(const char **arguments)
{
	bool on_terminal = isatty(STDOUT_FILENO);
	struct trace_options reading = { .progress = !on_terminal };
	struct output output;
	struct printer printer = { &output, .json = want_json,
				   .colour = on_terminal && !getenv("NO_COLOR") };
	autoinput struct input input = {};
	int error = input_open(&input, arguments[0], &reading, true) ?: output_open(&output, NULL);

	if (error)
		return error;
	printer.trace = input.trace;
	for (const struct event *event; !output.error && (event = trace_next(input.trace));)
		print_event(&printer, event);
	printer_free(&printer);
	return output_close(&output) ?: input_verdict(&input);
}

TABLE_ROW(command, view) = {
	.name = "view",
	.group = GROUP_READ,
	.summary = "Print a trace's events in time order.",
	.usage = "[TRACE] [OPTION]...",
	.examples = "  wisp view\n  wisp view ./trace --begin 1.5s --end 2s --json\n",
	.options = options,
	.max_arguments = 1,
	.run = view,
};
