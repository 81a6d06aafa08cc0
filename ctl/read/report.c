// SPDX-License-Identifier: MIT
/* `wisp report`: runs one report over a stored trace, or all of them for an HTML page. */
#include <unistd.h>

#include "analyze/graphics/page.h"
#include "ctl/read/report_job.h"

static char *pid;

static const struct poptOption options[] = {
	OPTION_TEXT("pid", 'p', &pid, "PID", "only this process"),
	OPTION_TABLE(input_options),
	OPTION_TABLE(report_options),
	POPT_TABLEEND,
};

static int open_input(struct report_job *job, const char *name)
{
	bool rows_on_terminal =
		job->report->log.key && job->answer.style == &text_style && isatty(STDOUT_FILENO);
	struct trace_options reading = { .progress = !rows_on_terminal };
	bool seeks = job->report->seeks && job->answer.style != &html_style;
	u64 number = 0;
	int error = pid ? parse_number(pid, INT32_MAX, &number) : 0;

	job->input.scope.pid = number;
	return error ?: input_open(&job->input, name, &reading, seeks);
}

static int report(const char **arguments)
{
	autojob struct report_job job = {};
	int error;

	if (!arguments[0]) {
		list_reports();
		return 0;
	}
	if (!report_find(arguments[0]) &&
	    (strchr(arguments[0], '/') || !access(arguments[0], F_OK)))
		return fail(-EINVAL,
			    "name a report before the trace, as in 'wisp report summary %s'",
			    arguments[0]);
	error = report_job_prepare(&job, arguments[0]) ?: open_input(&job, arguments[1]);
	if (!error)
		error = report_job_start(&job);
	if (error)
		return error;
	if (job.answer.style == &html_style) {
		page_write(job.run, &job.output);
		return output_close(&job.output) ?: input_verdict(&job.input);
	}
	report_begin_answer(job.run);
	analysis_run(job.analysis);
	analysis_catch_up(job.analysis);
	report_conclude(job.run);
	return output_close(&job.output) ?: trace_check(job.input.trace);
}

TABLE_ROW(command, report) = {
	.name = "report",
	.group = GROUP_READ,
	.summary = "Answer a question from a trace; alone, list the reports.",
	.print_more = help_print_reports,
	.usage = "[REPORT [TRACE]] [OPTION]...",
	.details = "Without a TRACE, it takes the one that was last made. 'wisp record --for "
		   "REPORT' records what a report needs.",
	.examples = "  wisp report\n"
		    "  wisp report syscalls ./trace\n"
		    "  wisp report offcpu ./trace -o offcpu.svg\n"
		    "  wisp report summary ./trace -o trace.html\n"
		    "  wisp report latency ./trace --from shop:order --to shop:ship --by id\n"
		    "  wisp report agg ./trace --event libc:malloc --of size --by pid "
		    "--histogram\n",
	.page = "reports.md",
	.options = options,
	.arguments = "REPORT TRACE",
	.max_arguments = 2,
	.run = report,
};
