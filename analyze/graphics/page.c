// SPDX-License-Identifier: MIT
#include "analyze/graphics/page.h"

#include "analyze/graphics/svg.h"
#include "analyze/graphics/timeline.h"
#include "analyze/write/quote.h"

struct section {
	struct report_run *run;
	struct answer answer;
	struct output_file output;
	struct text command;
};

struct html_page {
	struct analysis *analysis;
	VECTOR(struct section *) sections;
	struct text findings;
};

static void write_command(const struct report_run *run, struct text *command)
{
	const struct parameter *parameters = run->report->parameters;

	text_printf(command, "wisp report %s", run->report->name);
	scope_write(run->analysis, true, command);
	for (int i = 0; i < PARAMETERS_MAX; i++) {
		if (!run->values[i])
			continue;
		text_printf(command, " --%s%s", parameters[i].name, parameters[i].value ? "=" : "");
		if (parameters[i].value)
			text_add_word(command, run->values[i]);
	}
}

static void add_section(struct html_page *page, struct report_run *run)
{
	struct section *section = pool_alloc(&page->analysis->pool, sizeof(*section));

	section->run = run;
	section->output.fd = -1;
	pool_own(run->pool, &section->output.text);
	pool_own(run->pool, &section->command);
	write_command(run, &section->command);
	section->answer = (struct answer){ &html_style, &section->output, PAGE_ROWS,
					   PAGE_ROWS,	&page->findings,  section->command.bytes };
	run->answer = &section->answer;
	report_begin_answer(run);
	*vector_add(&page->sections) = section;
}

static void write_warnings(const struct trace *trace, struct text *out)
{
	autofree char *losses = trace_describe_losses(trace);

	if (losses)
		text_printf(out, "<p class=\"warning\">This page is incomplete: %s.</p>\n", losses);
	if (!trace->damaged)
		return;
	text_printf(out,
		    "<p class=\"warning\">The trace is damaged in %llu places, first at offset "
		    "%llu of ",
		    trace->damaged, trace->damages.items->offset);
	quote_markup(out, span_of(trace->damages.items->path));
	text_add_string(out, ".</p>\n");
}

static void write_head(const struct html_page *page, struct text *out)
{
	const struct trace *trace = page->analysis->trace;
	autotext struct text title = {};

	quote_markup(&title, span_of(trace->name));
	text_printf(
		out,
		"<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
		"<meta name=\"viewport\" content=\"width=device-width\">\n"
		"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
		"style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
		"<title>wisp: %s</title>\n<style>\n%s</style></head><body>\n<h1>%s</h1>\n<nav><a "
		"href=\"#timeline\">timeline</a>",
		text_string(&title), page_style, text_string(&title));
	vector_for_each(section, &page->sections)
		text_printf(out, "<a href=\"#%s\">%s</a>", (*section)->answer.name,
			    (*section)->answer.name);
	text_add_string(out, "</nav>\n");
	write_warnings(trace, out);
	text_printf(out, "<ul id=\"findings\">\n%s</ul>\n", text_string(&page->findings));
}

void page_write(struct report_run *first, struct output_file *output)
{
	struct html_page page = { first->analysis };
	struct timeline *timeline = timeline_new(page.analysis);

	add_section(&page, first);
	table_for_each(report, report) {
		struct report_run *run;

		/* A filter that suits one report would falsify the others. */
		if (report != first->report && !report->only_asked &&
		    !page.analysis->scope.filter && !report_check_events(report, page.analysis) &&
		    !report_start(report, page.analysis, NULL, NULL, &run))
			add_section(&page, run);
	}
	analysis_run(page.analysis);
	analysis_catch_up(page.analysis);
	vector_for_each(section, &page.sections)
		report_conclude((*section)->run);
	write_head(&page, &output->text);
	timeline_write(timeline, output);
	vector_for_each(section, &page.sections)
		text_add_string(&output->text, text_string(&(*section)->output.text));
	text_printf(&output->text, "<script>\n%s</script></body></html>\n", flame_script);
	text_free(&page.findings);
	free(page.sections.items);
}
