// SPDX-License-Identifier: MIT
#include "ctl/read/input.h"

#include "ctl/read/moment.h"

static char *begin, *end;

const struct poptOption input_options[] = {
	OPTION_TEXT("begin", 0, &begin, "T",
		    "start at T: 1.5s, -2s from the end, 14:03:27.5, or ns since 1970"),
	OPTION_TEXT("end", 0, &end, "T", "stop after T"),
	POPT_TABLEEND,
};

static int parse_span(struct input *input)
{
	struct scope *scope = &input->scope;
	int error = begin ? parse_moment(begin, input->trace, &scope->begin) : 0;

	if (!error && end)
		error = parse_moment(end, input->trace, &scope->end);
	if (!error && end && scope->end < scope->begin)
		return fail(-EINVAL, "--end '%s' is before --begin '%s'; swap them", end, begin);
	return error;
}

int input_open(struct input *input, const char *name, const struct trace_options *options,
	       bool seeks)
{
	int error;

	if (!name)
		return fail(-EINVAL, "no trace is named; give the folder that was recorded");
	error = trace_open(name, options, &input->trace) ?: parse_span(input);
	if (!error && seeks) {
		input->trace->options.begin = input->scope.begin;
		input->trace->options.end = input->scope.end ?: ~0ULL;
	}
	return error;
}

void input_close(struct input *input)
{
	trace_close(&input->trace);
}

int input_verdict(const struct input *input)
{
	autofree char *losses = trace_describe_losses(input->trace);

	if (losses)
		complain("warning: %s; 'wisp report summary' says when", losses);
	return trace_check(input->trace);
}
