// SPDX-License-Identifier: MIT
#include "ctl/read/report_job.h"

#define SHARED_OPTIONS 3
#define OPTIONS_MAX 64
#define TEXT_ROWS 20

static char *path, *top;
static int folded;

static struct {
	const char **texts;
	int flag;
	struct text joined;
} given[OPTIONS_MAX];

struct poptOption report_options[OPTIONS_MAX] = {
	OPTION_TEXT("output", 'o', &path, "FILE",
		    "write there; FILE.svg is a picture, FILE.html a page"),
	OPTION_TEXT("top", 0, &top, "N", "rows of each ranking; 0 for all (20, in JSON all)"),
	OPTION_FLAG("folded", 0, &folded, "print folded stacks"),
};

static struct poptOption *option_named(const char *name)
{
	struct poptOption *option = report_options + SHARED_OPTIONS;

	while (option->longName && !string_is(option->longName, name))
		option++;
	return option;
}

static void add_option(const struct report *report, const struct parameter *parameter)
{
	struct poptOption *option = option_named(parameter->name);
	autofree char *earlier = (char *)option->descrip;
	size_t at = option - report_options;
	struct text help = {};

	if (earlier)
		text_printf(&help, "%s\n%*s", earlier, HELP_COLUMN, "");
	text_printf(&help, "%s: %s", report->name, parameter->help);
	*option = (struct poptOption){
		.longName = parameter->name,
		.argInfo = parameter->value ? POPT_ARG_ARGV : POPT_ARG_NONE,
		.arg = parameter->value ? (void *)&given[at].texts : &given[at].flag,
		.descrip = help.bytes,
		.argDescrip = option->argDescrip ?: parameter->value,
	};
}

/* Options may precede the report's name, so those of all reports are parsed, then checked. */
static __attribute__((constructor)) void gather_options(void)
{
	table_for_each(report, report)
		for (int i = 0; i < PARAMETERS_MAX && report->parameters[i].name; i++)
			add_option(report, &report->parameters[i]);
}

/* The values of a repeated option are joined with commas. */
static const char *value_of(const struct poptOption *option)
{
	size_t at = option - report_options;

	for (const char **text = given[at].texts; text && *text; text++)
		text_printf(&given[at].joined, text == given[at].texts ? "%s" : ",%s", *text);
	return given[at].texts || given[at].flag ? text_string(&given[at].joined) : NULL;
}

static int read_parameters(struct report_job *job)
{
	const struct parameter *parameters = job->report->parameters;

	for (const struct poptOption *option = report_options + SHARED_OPTIONS; option->longName;
	     option++) {
		const char *value = value_of(option);
		size_t i = 0;

		while (i < PARAMETERS_MAX && !string_is(parameters[i].name, option->longName))
			i++;
		if (i < PARAMETERS_MAX)
			job->values[i] = value;
		else if (value)
			return fail(-EINVAL,
				    "'--%s' is not an option of '%s'; 'wisp report --help' says "
				    "whose it is",
				    option->longName, job->report->name);
	}
	return 0;
}

static int refuse_graph(const struct report *asked, const char *what, bool flames_only)
{
	autotext struct text others = {};

	table_for_each(report, report)
		if (flames_only ? report->graph == GRAPH_FLAME : report->graph)
			text_printf(&others, " %s", report->name);
	return fail(-EINVAL, "'%s' has no %s; these have:%s", asked->name, what,
		    text_string(&others));
}

static int choose_style(struct report_job *job)
{
	const struct answer_style **style = &job->answer.style;
	const char *extension = path ? strrchr(path, '.') ?: "" : "";
	bool svg = !strcasecmp(extension, ".svg"), html = !strcasecmp(extension, ".html");

	if (want_json + folded + svg + html > 1)
		return fail(-EINVAL,
			    "choose one of --json, --folded, -o FILE.svg and -o FILE.html");
	if (names_match(".png .jpg .pdf .csv .htm", extension))
		return fail(-EINVAL,
			    "'%s' is of a kind that reports do not come in; name a .svg, .html, "
			    ".json or .txt file",
			    path);
	if (svg && !job->report->graph)
		return refuse_graph(job->report, "picture of its own (try -o FILE.html)", false);
	if (folded && job->report->graph != GRAPH_FLAME)
		return refuse_graph(job->report, "stacks to fold", true);
	if (svg || html)
		*style = svg ? &svg_style : &html_style;
	else if (folded)
		*style = &folded_style;
	else
		*style = want_json || !strcasecmp(extension, ".json") ? &json_style : &text_style;
	return 0;
}

int report_job_prepare(struct report_job *job, const char *name)
{
	int error;

	job->report = report_find(name);
	error = job->report ? read_parameters(job) ?: choose_style(job) : -EINVAL;
	if (error)
		return error;
	if (input_is_filtered() && !job->report->filters)
		return fail(-EINVAL,
			    "'%s' needs all its events, so it takes no --filter; narrow it with "
			    "--pid, --begin and --end",
			    name);
	job->answer.output = &job->output;
	job->answer.top = job->answer.style == &text_style ? TEXT_ROWS : 0;
	return top ? parse_number(top, UINT32_MAX, &job->answer.top) : 0;
}

int report_job_start(struct report_job *job)
{
	const struct trace *trace = job->input.trace;
	int error;

	job->analysis = analysis_new(job->input.trace, &job->input.scope);
	error = report_start(job->report, job->analysis, &job->answer, job->values, &job->run);
	if (!error && !job->run->has_own_events && !trace->options.follow_margin)
		error = report_check_events(job->report, job->analysis);
	if (error && trace->damaged) {
		complain("%s", failure());
		return trace_check(trace);
	}
	return error ?: output_open(&job->output, path);
}

void report_job_close(struct report_job *job)
{
	analysis_free(&job->analysis);
	input_close(&job->input);
	text_free(&job->output.text);
}

void help_print_reports(void)
{
	puts("\nReports:");
	table_for_each(report, report)
		printf("  %-9s  %s\n", report->name, report->summary);
}

void list_reports(void)
{
	json_auto_t *result = json_object();
	json_t *list = json_get_array(result, "reports");

	table_for_each(report, report) {
		json_t *words = json_array();

		for (const char *const *word = report->record; word && *word; word++)
			json_array_append_new(words, json_string(*word));
		json_array_append_new(list, json_pack("{ssssso}", "name", report->name, "summary",
						      report->summary, "record", words));
		if (!want_json)
			printf("%-10s %s\n", report->name, report->summary);
	}
	if (want_json)
		json_print(result);
	else
		puts("\nwisp record --for NAME -- COMMAND    record what a report needs\n"
		     "wisp report NAME [TRACE]             ask\n"
		     "wisp watch NAME                      do both, live");
}
