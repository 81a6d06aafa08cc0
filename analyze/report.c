// SPDX-License-Identifier: MIT
/* Finds, starts and concludes reports, and adds what every report's answer ends with. */
#include "analyze/report.h"

#include "common/base/suggest.h"

const struct report *report_find(const char *name)
{
	struct suggestion suggestion = { .typed = name };

	table_for_each(report, report)
		if (suggest(&suggestion, report->name))
			return report;
	failure_set(0, "'%s' is not a report%s; 'wisp report' lists them", name, suggestion.hint);
	return NULL;
}

static int refuse_trace(const struct report *report, const struct analysis *analysis,
			const char *needed)
{
	const char *filter = coverage_any_filter(&analysis->hole_queue.coverage);
	autofree char *cause =
		filter ? string_printf(" (its filter '%s' drops events that lack those fields)",
				       filter) :
			 NULL;

	if (trace_find_class(analysis->trace, COUNTED_PREFIX "*"))
		return fail(
			-ENODATA,
			"'%s' has counts, and '%s' needs events; read them with 'wisp report agg'",
			analysis->trace->name, report->name);
	return fail(-ENODATA,
		    "'%s' has no %.*s events%s, which '%s' needs; record them with "
		    "'wisp record --for %s -- COMMAND'%s%s",
		    analysis->trace->name, (int)strcspn(needed, " "), needed, cause ?: "",
		    report->name, report->name, report->condition ? " " : "",
		    report->condition ?: "");
}

int report_check_events(const struct report *report, const struct analysis *analysis)
{
	for (size_t i = 0; i < ARRAY_SIZE(report->needs) && report->needs[i]; i++)
		if (!trace_find_class(analysis->trace, report->needs[i]))
			return refuse_trace(report, analysis, report->needs[i]);
	return 0;
}

int report_start(const struct report *report, struct analysis *analysis, struct answer *answer,
		 const char *const *values, struct report_run **started)
{
	struct report_run *run = *started = pool_alloc(&analysis->pool, report->size);
	int error;

	*run = (struct report_run){ report, analysis, &analysis->pool, &analysis->scope, answer };
	pool_own(run->pool, &run->scratch);
	if (values)
		memcpy(run->values, values, sizeof(run->values));
	run->log = report->log;
	run->has_own_events = analysis->scope.is_counted;
	if (report->paired.events)
		run->holes = hole_index_new(analysis, report->paired.events, report->paired.need);
	error = report->start ? report->start(run) : 0;
	if (error)
		return error;
	analysis_add_handlers(analysis, report->handlers, run);
	if (analysis->scope.is_counted)
		analysis_add_handlers(analysis, report->row_handlers, run);
	if (report->on_interval)
		analysis_listen_to_intervals(
			analysis, (struct interval_listener){ report->on_interval, run });
	return 0;
}

void report_begin_answer(struct report_run *run)
{
	answer_begin(run->answer, run->report->name, run->report->summary);
	if (run->log.key)
		answer_table(run->answer, run->log.key, run->log.title, run->log.flags);
}

void report_conclude(struct report_run *run)
{
	const struct trace *trace = run->analysis->trace;
	autofree char *losses = trace_describe_losses(trace);
	const struct scope *scope = run->scope;
	struct answer *answer = run->answer;

	run->report->conclude(run, answer);
	emit_caveats(run);
	answer_count(answer, "lost", trace->lost);
	answer_count(answer, "gaps", trace->gaps);
	answer_count(answer, "damaged", trace->damaged);
	answer_count(answer, "left_out", run->left_out);
	if (answer->style == &text_style && !answer->blocks && !run->log.title)
		answer_finding(answer, "The trace has nothing for this report%s.",
			       scope->begin || scope->end != ~0ULL || scope->pid || scope->filter ?
				       " that the options pick" :
				       "");
	/* An HTML page has this warning only once, for all its reports. */
	if (losses && !answer->findings)
		answer_warning(answer, "%s, so this report %s", losses,
			       trace->lost ?
				       "is incomplete; record fewer events, or use larger buffers" :
				       "may be incomplete; 'wisp report summary' says when");
	answer_end(answer);
}

const char *report_format_stack(struct report_run *run, const struct stack *stack)
{
	run->scratch.length = 0;
	if (answer_wants_row(run->answer))
		stack_write(run->analysis, stack, &run->scratch);
	return run->scratch.length ? run->scratch.bytes : NULL;
}

void report_cgroup_table(struct answer *answer, const struct map *map)
{
	if (map->count)
		answer_table(answer, "cgroups", map->count > 1 ? "By cgroup" : NULL, TABLE_RANKED);
}

struct cell report_cgroup_cell(const void *totals)
{
	const struct control_group *group = *(struct control_group **)map_key(totals).bytes;

	return TEXT_CELL("cgroup", "CGROUP", group ? group->name : NULL);
}

int report_parse_duration(const struct report_run *run, int parameter, u64 otherwise, u64 *duration)
{
	*duration = otherwise;
	return run->values[parameter] ?
		       parse_duration(run->values[parameter], MILLISECOND, duration) :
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
