// SPDX-License-Identifier: MIT
#include "ctl/read/input.h"

#include <unistd.h>

#include "analyze/write/answer.h"
#include "common/filter/compile.h"
#include "core/context.h"
#include "ctl/current.h"
#include "ctl/read/trace_time.h"
#include "ctl/stream/dial.h"
#include "ctl/stream/mirror.h"

static char *begin, *end, *expression;
static const char **patterns;

const struct poptOption filter_options[] = {
	OPTION_TEXT("filter", 0, &expression, "EXPR",
		    "only events for which this holds, as in 'size > 4096'"),
	POPT_TABLEEND,
};

const struct poptOption input_options[] = {
	OPTION_TEXT("begin", 0, &begin, "T",
		    "start at T: 1.5s, -2s from the end, 14:03:27.5, or ns since 1970"),
	OPTION_TEXT("end", 0, &end, "T", "stop after T"),
	OPTION_TABLE(filter_options),
	OPTION_TABLE(credential_options),
	POPT_TABLEEND,
};

const struct poptOption event_options[] = {
	OPTION_LIST("event", 0, &patterns, "PATTERN,...",
		    "only events of these names; !PATTERN leaves some out"),
	OPTION_TABLE(input_options),
	POPT_TABLEEND,
};

bool input_is_filtered(void)
{
	return expression;
}

bool input_filter_needs_reader(void)
{
	autofree struct wisp_filter *filter = NULL;

	if (filter_compile(expression, NULL, 0, &filter))
		return true;
	wisp_for_each_operand(operand, filter)
		if (!operand.context && wisp_context_lookup(operand.name, ~0U) >= 0)
			return true;
	return false;
}

char *input_take_filter(void)
{
	return steal(expression);
}

static int make_filter(struct input *input)
{
	autofree char *names = patterns ? names_of_lists(patterns) : NULL;

	input->scope.expression = expression;
	return event_filter_new(input->trace, names, expression, &input->scope.filter);
}

static bool has_event_from(const struct trace *trace, u64 time)
{
	autotrace struct trace *second = NULL;

	return trace_open(trace->path, &(struct trace_options){ .begin = time }, &second) ||
	       trace_next(second) || second->damaged;
}

static int refuse_span(struct trace *trace, const char *option, const char *value, u64 first)
{
	autotext struct text from = {}, to = {};
	u64 last = max(trace_last_time(trace), first);

	cell_show(&from, CELL_TIME, (union cell_value){ first });
	cell_show(&to, CELL_TIME, (union cell_value){ last });
	return fail(-ERANGE, "%s '%s' leaves nothing of '%s', which lasts %s, from %s to %s",
		    option, value, trace->name, show_duration(last - first).text, from.bytes,
		    to.bytes);
}

/* Fails if the span misses the trace. A growing trace may still reach it. */
static int check_span(const struct input *input)
{
	struct trace *trace = input->trace;
	u64 first = begin || end ? trace_first_time(trace) : 0;

	if (!first || trace->options.follow_margin)
		return 0;
	/* A loss may begin before the first event. */
	if (input->scope.begin <= first)
		trace->options.span_begin = 0;
	if (end && input->scope.end < first)
		return refuse_span(trace, "--end", end, first);
	if (input->scope.begin > first && !trace->being_written &&
	    !has_event_from(trace, input->scope.begin))
		return refuse_span(trace, "--begin", begin, first);
	return 0;
}

static int parse_span(struct input *input)
{
	struct scope *scope = &input->scope;
	int error = begin ? parse_trace_time(begin, input->trace, &scope->begin) : 0;

	if (!error && end)
		error = parse_trace_time(end, input->trace, &scope->end);
	if (!error && end && scope->end < scope->begin)
		return fail(-EINVAL, "--end '%s' is before --begin '%s'; swap them", end, begin);
	input->trace->options.span_begin = scope->begin;
	input->trace->options.span_end = scope->end;
	return error ?: check_span(input);
}

char *input_path(const char *name)
{
	autofree char *url = NULL;

	if (!name || (!strchr(name, '/') && access(name, F_OK)))
		url = current_trace(name);
	name = url ?: name;
	return name ? string_copy(string_after(name, "file://") ?: name) : NULL;
}

int input_open(struct input *input, const char *name, const struct trace_options *options,
	       bool seeks)
{
	autofree char *path = input_path(name);
	autofree char *url = is_collector_url(path) ? string_copy(path) : NULL;
	bool follows_mirror = options->follow_margin && url;
	struct trace_options reading = *options;
	int error;

	if (!path)
		return -ENOENT;
	reading.name = url;
	reading.consume |= follows_mirror;
	error = mirror_start(&path, follows_mirror)		  ?:
			trace_open(path, &reading, &input->trace) ?:
			parse_span(input)			  ?:
								    make_filter(input);
	/* The session may have ended already. This keeps a follower from waiting for one. */
	if (!error && follows_mirror)
		input->trace->being_written = true;
	if (!error && seeks) {
		input->trace->options.begin = input->scope.begin;
		input->trace->options.end = input->scope.end ?: ~0ULL;
	}
	return error;
}

void input_close(struct input *input)
{
	event_filter_free(input->scope.filter);
	trace_close(&input->trace);
}

int input_verdict(const struct input *input)
{
	autofree char *losses = trace_describe_losses(input->trace);

	if (losses)
		complain("warning: %s; 'wisp report summary' says when", losses);
	return mirror_check() ?: trace_check(input->trace);
}
