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

static bool is_needed(const struct report *report, const char *event)
{
	for (size_t i = 0; i < ARRAY_SIZE(report->needs) && report->needs[i]; i++)
		if (names_match(report->needs[i], event))
			return true;
	return false;
}

/* Gives whether it had something to say. */
static bool say_restriction(const struct inquiry *inquiry, const struct period *period)
{
	vector_for_each(schema, &period->subtrace->schemas) {
		vector_for_each(class, &(*schema)->events) {
			const char *name = (*class)->name, *filter = NULL;

			if (!is_needed(inquiry->report, name) ||
			    period_share(period, name, &filter) == SHARE_ALL)
				continue;
			if (filter)
				answer_finding(inquiry->answer, "%s was recorded only where %s.",
					       name, filter);
			else
				answer_finding(inquiry->answer,
					       "%s was not being recorded all of the time.", name);
			return true;
		}
	}
	return false;
}

/* The user chose it, so it is no warning. The summary has the details. */
static void say_coverage(const struct inquiry *inquiry)
{
	const struct analysis *analysis = inquiry->analysis;

	if (analysis->sights.unstored.count &&
	    (!inquiry->answer->findings || !inquiry->report->needs[0]))
		answer_finding(inquiry->answer,
			       "Some CPUs' events are not stored for all of this time: they were "
			       "overwritten, or lie between two snapshots or chunks.");
	vector_for_each(subtrace, &analysis->sights.coverage.subtraces)
		vector_for_each(period, &(*subtrace)->periods)
			if (!period_takes_everything(period) && analysis_meets(analysis, period) &&
			    say_restriction(inquiry, period))
				return;
}

void inquiry_conclude(struct inquiry *inquiry)
{
	const struct trace *trace = inquiry->analysis->trace;
	autofree char *losses = trace_describe_losses(trace);
	struct answer *answer = inquiry->answer;

	inquiry->report->conclude(inquiry, answer);
	say_coverage(inquiry);
	answer_count(answer, "lost", trace->lost);
	answer_count(answer, "gaps", trace->gaps);
	answer_count(answer, "damaged", trace->damaged);
	answer_count(answer, "left_out", inquiry->left_out);
	if (inquiry->left_out)
		answer_finding(
			answer,
			"Left out, as the trace does not show enough to be sure of them: %s.",
			show_count(inquiry->left_out).text);
	/* A page says it once for all its reports. */
	if (losses && !answer->findings)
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

void say_if_locks_are_untold(const struct inquiry *inquiry)
{
	vector_for_each(host, &inquiry->analysis->hosts) {
		if (!host_has(*host, RECORDED_SWITCHES) || host_has(*host, RECORDED_FUTEXES))
			continue;
		answer_finding(inquiry->answer,
			       "Sleep includes waits for locks here; 'wisp record --for %s' tells "
			       "them apart.",
			       inquiry->report->name);
		return;
	}
}

void scope_write(const struct analysis *analysis, bool with_span, struct text *command)
{
	const struct scope *scope = &analysis->scope;

	text_add_string(command, *analysis->trace->name == '-' ? " ./" : " ");
	text_add_word(command, analysis->trace->name);
	if (!with_span)
		return;
	if (scope->begin)
		text_printf(command, " --begin %llu", scope->begin);
	if (scope->end != ~0ULL)
		text_printf(command, " --end %llu", scope->end);
	if (scope->pid)
		text_printf(command, " --pid %u", scope->pid);
	if (scope->expression) {
		text_add_string(command, " --filter ");
		text_add_word(command, scope->expression);
	}
}
