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

static const char *any_filter(const struct analysis *analysis)
{
	vector_for_each(subtrace, &analysis->sights.coverage.subtraces)
		vector_for_each(period, &(*subtrace)->periods)
			if (period_filter(period))
				return period_filter(period);
	return NULL;
}

static int refuse_trace(const struct report *report, const struct analysis *analysis,
			const char *needed)
{
	const char *filter = any_filter(analysis);
	autofree char *cause =
		filter ? string_printf(" (its filter '%s' drops events that lack those fields)",
				       filter) :
			 NULL;

	return fail(-ENODATA,
		    "'%s' has no %.*s events%s, which '%s' needs; record them with "
		    "'wisp record --for %s -- COMMAND'%s%s",
		    analysis->trace->name, (int)strcspn(needed, " "), needed, cause ?: "",
		    report->name, report->name, report->proviso ? " " : "", report->proviso ?: "");
}

int report_check_events(const struct report *report, const struct analysis *analysis)
{
	for (size_t i = 0; i < ARRAY_SIZE(report->needs) && report->needs[i]; i++)
		if (!trace_find_class(analysis->trace, report->needs[i]))
			return refuse_trace(report, analysis, report->needs[i]);
	return 0;
}

int inquiry_start(const struct report *report, struct analysis *analysis, struct answer *answer,
		  const char *const *values, struct inquiry **started)
{
	struct inquiry *inquiry = *started = pool_alloc(&analysis->pool, report->size);
	int error;

	*inquiry = (struct inquiry){ report, analysis, &analysis->pool, answer };
	pool_own(inquiry->pool, &inquiry->scratch);
	if (values)
		memcpy(inquiry->values, values, sizeof(inquiry->values));
	inquiry->log = report->log;
	if (report->paired.events)
		inquiry->sight = sight_new(analysis, report->paired.events, report->paired.need);
	error = report->start ? report->start(inquiry) : 0;
	if (error)
		return error;
	analysis_add_handlers(analysis, report->handlers, inquiry);
	if (report->on_interval)
		analysis_listen_to_intervals(
			analysis, (struct interval_listener){ report->on_interval, inquiry });
	return 0;
}

void inquiry_open(struct inquiry *inquiry)
{
	answer_begin(inquiry->answer, inquiry->report->name, inquiry->report->summary);
	if (inquiry->log.key)
		answer_table(inquiry->answer, inquiry->log.key, inquiry->log.title,
			     inquiry->log.flags);
}

void inquiry_conclude(struct inquiry *inquiry)
{
	const struct trace *trace = inquiry->analysis->trace;
	autofree char *losses = trace_describe_losses(trace);
	const struct scope *scope = &inquiry->analysis->scope;
	struct answer *answer = inquiry->answer;

	inquiry->report->conclude(inquiry, answer);
	say_caveats(inquiry);
	answer_count(answer, "lost", trace->lost);
	answer_count(answer, "gaps", trace->gaps);
	answer_count(answer, "damaged", trace->damaged);
	answer_count(answer, "left_out", inquiry->left_out);
	if (answer->style == &text_style && !answer->blocks && !inquiry->log.title)
		answer_finding(answer, "The trace has nothing for this report%s.",
			       scope->begin || scope->end != ~0ULL || scope->pid || scope->filter ?
				       " that the options pick" :
				       "");
	/* A page says it once for all its reports. */
	if (losses && !answer->findings)
		answer_warning(answer, "%s, so this report %s", losses,
			       trace->lost ?
				       "is incomplete; record fewer events, or use larger buffers" :
				       "may be incomplete; 'wisp report summary' says when");
	answer_end(answer);
}

const char *inquiry_stack(struct inquiry *inquiry, const struct stack *stack)
{
	inquiry->scratch.length = 0;
	if (answer_wants_row(inquiry->answer))
		stack_write(inquiry->analysis, stack, &inquiry->scratch);
	return inquiry->scratch.length ? inquiry->scratch.bytes : NULL;
}

int inquiry_duration(const struct inquiry *inquiry, int parameter, u64 otherwise, u64 *duration)
{
	*duration = otherwise;
	return inquiry->values[parameter] ?
		       parse_duration(inquiry->values[parameter], MILLISECOND, duration) :
		       0;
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
