// SPDX-License-Identifier: MIT
#include "analyze/report.h"

#include "common/base/suggest.h"

const struct report *report_find(const char *name)
{
	struct suggestion suggestion = { .typed = name };

	table_for_each(report, report) {
		if (string_is(report->name, name))
			return report;
		suggest(&suggestion, report->name);
	}
	failure_set(0, "'%s' is not a report%s; 'wisp report' lists them", name, suggestion.hint);
	return NULL;
}

int report_check_events(const struct report *report, const struct analysis *analysis)
{
	for (size_t i = 0; i < ARRAY_SIZE(report->needs) && report->needs[i]; i++)
		if (!trace_find_class(analysis->trace, report->needs[i]))
			return fail(-ENODATA,
				    "'%s' has no %.*s events, which '%s' needs; record them with "
				    "'wisp record --for %s -- COMMAND'%s%s",
				    analysis->trace->name, (int)strcspn(report->needs[i], " "),
				    report->needs[i], report->name, report->name,
				    report->proviso ? " " : "", report->proviso ?: "");
	return 0;
}

int inquiry_start(const struct report *report, struct analysis *analysis, struct answer *answer,
		  const char *const *values, struct inquiry **started)
{
	struct inquiry *inquiry = *started = analysis_alloc(analysis, report->size);

	*inquiry = (struct inquiry){ report, analysis, answer };
	if (values)
		memcpy(inquiry->values, values, sizeof(inquiry->values));
	inquiry->log = report->log;
	if (report->start) {
		int error = report->start(inquiry);

		if (error)
			return error;
	}
	analysis_listen(analysis, report->handlers, inquiry);
	if (report->on_interval)
		analysis_listen_to_intervals(analysis, report->on_interval, inquiry);
	return 0;
}

void inquiry_open(struct inquiry *inquiry)
{
	answer_begin(inquiry->answer, inquiry->report->name, inquiry->report->summary);
	if (inquiry->log)
		answer_table(inquiry->answer, inquiry->log);
}

void inquiry_conclude(struct inquiry *inquiry)
{
	const struct trace *trace = inquiry->analysis->trace;
	autofree char *losses = trace_describe_losses(trace);
	struct answer *answer = inquiry->answer;

	inquiry->report->conclude(inquiry, answer);
	answer_count(answer, "lost", trace->lost);
	answer_count(answer, "gaps", trace->gaps);
	answer_count(answer, "damaged", trace->damaged);
	if (losses)
		answer_warning(answer,
			       "%s, so this report is incomplete; record fewer events, or use "
			       "larger buffers",
			       losses);
	answer_end(answer);
}

void inquiry_stop(struct inquiry **inquiry)
{
	if (*inquiry && (*inquiry)->report->stop)
		(*inquiry)->report->stop(*inquiry);
	*inquiry = NULL;
}

int inquiry_duration(const struct inquiry *inquiry, int parameter, u64 otherwise, u64 *duration)
{
	*duration = otherwise;
	return inquiry->values[parameter] ?
		       parse_duration(inquiry->values[parameter], MILLISECOND, duration) :
		       0;
}
