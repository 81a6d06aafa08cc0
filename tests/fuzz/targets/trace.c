// SPDX-License-Identifier: MIT
/*
 * The files of a CTF trace. Each event comes out as one line of JSON, and as text without control
 * characters; or the damage is named.
 * Covers: reader/ analyze/write/print analyze/write/value analyze/write/quote
 */
#include "analyze/write/print.h"
#include "tests/fuzz/fuzz.h"

static void require_line(const char *line, bool json)
{
	autotext struct text printable = {};
	json_auto_t *event = json ? json_loads(line, JSON_DECODE_INT_AS_REAL, NULL) : NULL;

	text_add_printable(&printable, line, strlen(line));
	require(string_is(text_string(&printable), line) && json == json_is_object(event));
}

static void view(bool json, const char *expression)
{
	struct output_file output = { .fd = -1 };
	struct printer printer = { &output, .json = json };
	autotrace struct trace *trace = NULL;
	struct event_filter *filter = NULL;
	autofree char *losses = NULL;

	if (refused(trace_open(fuzz_folder, &(struct trace_options){ .keeps_holes = true },
			       &trace)))
		return;
	if (*expression && !refused(event_filter_new(trace, NULL, expression, &filter)))
		trace->options.begin = trace_last_time(trace) / 2 + trace_first_time(trace) / 2;
	printer.trace = trace;
	print_events(&printer, filter);
	for (char *rest = output.text.bytes, *line;
	     output.text.length && (line = strtok_r(NULL, "\n", &rest));)
		require_line(line, json);
	vector_for_each(hole, &trace->new_holes)
		require(hole->begin <= hole->end);
	losses = trace_describe_losses(trace);
	require(!losses == !(trace->lost || trace->gaps));
	require(refused(trace_check(trace)) == !!trace->damaged);
	printer_free(&printer);
	event_filter_free(filter);
	text_free(&output.text);
}

void fuzz(struct cursor input)
{
	autofree char *expression = NULL;

	take_files(&input);
	expression = take_string(&input);
	view(true, "");
	view(false, expression);
}
