// SPDX-License-Identifier: MIT
#include "analyze/report.h"
#include "ctl/read/input.h"

static int report(const char **arguments)
{
	const struct report *report = report_find(arguments[0]);
	struct output output;
	struct answer answer = { want_json ? &json_style : &text_style, &output,
				 want_json ? 0 : 20 };
	autoinput struct input input = {};
	autoanalysis struct analysis *analysis = NULL;
	autoinquiry struct inquiry *inquiry = NULL;
	int error;

	if (!report)
		return -EINVAL;
	error = input_open(&input, arguments[1], &(struct trace_options){ .progress = true },
			   report->seeks);
	if (error)
		return error;
	analysis = analysis_new(input.trace, &input.scope);
	error = inquiry_start(report, analysis, &answer, NULL, &inquiry) ?:
									   output_open(&output, NULL);
	if (error)
		return error;
	inquiry_open(inquiry);
	analysis_run(analysis);
	schedule_catch_up(analysis);
	inquiry_conclude(inquiry);
	return output_close(&output) ?: trace_check(input.trace);
}

TABLE_ROW(command, report) = {
	.name = "report",
	.group = GROUP_READ,
	.summary = "Answer a question from a trace.",
	.usage = "NAME [TRACE] [OPTION]...",
	.examples = "  wisp report summary ./trace\n",
	.options = input_options,
	.min_arguments = 1,
	.max_arguments = 2,
	.run = report,
};
