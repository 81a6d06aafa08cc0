// SPDX-License-Identifier: MIT
/*
 * A trace whose events say anything, given to the reports, to the exports, or to the monitor as
 * its archive. Whatever is written as JSON is JSON.
 * Covers: analyze/model/ analyze/report analyze/stats/ analyze/graphics/ analyze/export/
 * monitor/replay monitor/history
 */
#include "analyze/export.h"
#include "analyze/graphics/page.h"
#include "monitor/history.h"
#include "monitor/replay.h"
#include "tests/fuzz/fuzz.h"

static void require_json(const struct text *text)
{
	json_auto_t *value = json_loadb(text->bytes, text->length, JSON_DECODE_INT_AS_REAL, NULL);

	require(value);
}

static void ask(struct trace *trace, const struct report *report, const struct answer_style *style,
		struct cursor input, struct output_file *output)
{
	autoanalysis struct analysis *analysis = analysis_new(trace, &(struct scope){});
	struct report_run *run;
	struct answer answer = { style, output };
	const char *values[PARAMETERS_MAX] = {};

	for (int i = 0; i < PARAMETERS_MAX && report->parameters[i].name; i++) {
		const char *value = cursor_string(&input);

		values[i] = *value ? value : NULL;
	}
	if (refused(report_start(report, analysis, &answer, values, &run)))
		return;
	if (style == &html_style) {
		page_write(run, output);
		return;
	}
	report_begin_answer(run);
	analysis_run(analysis);
	analysis_catch_up(analysis);
	report_conclude(run);
	if (style == &json_style)
		require_json(&output->text);
}

static void replay(struct trace *trace, struct output_file *output)
{
	autoreplay struct replay replay = { trace, .groups = COUNTERS_ALL };
	struct history overview = {}, all = { COUNTERS_ALL, .wide = true };

	for (struct counter_sample *sample; (sample = replay_next(&replay));) {
		history_add(&overview, sample, &output->text);
		history_add(&all, sample, &output->text);
		counter_sample_free(sample);
	}
	history_finish(&overview, &output->text);
	history_finish(&all, &output->text);
}

static void export(struct trace *trace, const struct format *format, struct output_file *output)
{
	autofree char *copy = string_printf("%s/copy", fuzz_folder);

	if (format->write)
		format->write(trace, &(struct scope){}, output);
	else
		refused(format->write_folder(trace, copy));
	if (string_is(format->name, "perfetto"))
		require_json(&output->text);
}

void fuzz(struct cursor input)
{
	static const struct answer_style *const styles[] = { &html_style, &json_style,
							     &text_style };
	autofree char *path = string_printf("%s/trace", fuzz_folder), *name = NULL;
	const struct answer_style *style = styles[cursor_get(&input, u8) % ARRAY_SIZE(styles)];
	struct output_file output = { .fd = -1 };
	autotrace struct trace *trace = NULL;

	take_files(&input);
	name = take_string(&input);
	if (trace_open(path, &(struct trace_options){}, &trace))
		return;
	if (report_find(name))
		ask(trace, report_find(name), style, input, &output);
	table_for_each(format, format)
		if (string_is(format->name, name))
			export(trace, format, &output);
	if (string_is(name, "monitor"))
		replay(trace, &output);
	text_free(&output.text);
}
