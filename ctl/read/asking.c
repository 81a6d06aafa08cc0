// SPDX-License-Identifier: MIT
#include "ctl/read/asking.h"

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

struct poptOption asking_options[OPTIONS_MAX] = {
	OPTION_TEXT("output", 'o', &path, "FILE",
		    "write there; FILE.svg is a picture, FILE.html a page"),
	OPTION_TEXT("top", 0, &top, "N", "rows of each ranking; 0 for all (20, in JSON all)"),
	OPTION_FLAG("folded", 0, &folded, "print folded stacks"),
};

static struct poptOption *option_named(const char *name)
{
	struct poptOption *option = asking_options + SHARED_OPTIONS;

	while (option->longName && !string_is(option->longName, name))
		option++;
	return option;
}

static void add_option(const struct report *report, const struct parameter *parameter)
{
	struct poptOption *option = option_named(parameter->name);
	autofree char *earlier = (char *)option->descrip;
	size_t at = option - asking_options;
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

/* Options may stand before the report's name, so all are parsed and then checked against it. */
static __attribute__((constructor)) void gather_options(void)
{
	table_for_each(report, report)
		for (int i = 0; i < PARAMETERS_MAX && report->parameters[i].name; i++)
			add_option(report, &report->parameters[i]);
}

/* An option that is repeated gives a list, which only some take. */
static const char *value_of(const struct poptOption *option)
{
	size_t at = option - asking_options;

	for (const char **text = given[at].texts; text && *text; text++)
		text_printf(&given[at].joined, text == given[at].texts ? "%s" : ",%s", *text);
	return given[at].texts || given[at].flag ? text_string(&given[at].joined) : NULL;
}

static int take_values(struct asking *asking)
{
	const struct parameter *parameters = asking->report->parameters;

	for (const struct poptOption *option = asking_options + SHARED_OPTIONS; option->longName;
	     option++) {
		const char *value = value_of(option);
		size_t i = 0;

		while (i < PARAMETERS_MAX && !string_is(parameters[i].name, option->longName))
			i++;
		if (i < PARAMETERS_MAX)
			asking->values[i] = value;
		else if (value)
			return fail(-EINVAL,
				    "'--%s' is not an option of '%s'; 'wisp report --help' says "
				    "whose it is",
				    option->longName, asking->report->name);
	}
	return 0;
}

static int refuse_picture(const struct report *asked, const char *what, bool flames_only)
{
	autotext struct text others = {};

	table_for_each(report, report)
		if (flames_only ? report->picture == PICTURE_FLAME : report->picture)
			text_printf(&others, " %s", report->name);
	return fail(-EINVAL, "'%s' has no %s; these have:%s", asked->name, what,
		    text_string(&others));
}

static int choose_style(struct asking *asking)
{
	const struct answer_style **style = &asking->answer.style;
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
	if (svg && !asking->report->picture)
		return refuse_picture(asking->report, "picture of its own (try -o FILE.html)",
				      false);
	if (folded && asking->report->picture != PICTURE_FLAME)
		return refuse_picture(asking->report, "stacks to fold", true);
	if (svg || html)
		*style = svg ? &svg_style : &html_style;
	else if (folded)
		*style = &folded_style;
	else
		*style = want_json || !strcasecmp(extension, ".json") ? &json_style : &text_style;
	return 0;
}

int asking_prepare(struct asking *asking, const char *name)
{
	int error;

	asking->report = report_find(name);
	error = asking->report ? take_values(asking) ?: choose_style(asking) : -EINVAL;
	if (error)
		return error;
	if (input_is_filtered() && !asking->report->filters)
		return fail(-EINVAL,
			    "'%s' needs all its events, so it takes no --filter; narrow it with "
			    "--pid, --begin and --end",
			    name);
	asking->answer.output = &asking->output;
	asking->answer.top = asking->answer.style == &text_style ? TEXT_ROWS : 0;
	return top ? parse_number(top, UINT32_MAX, &asking->answer.top) : 0;
}

int asking_start(struct asking *asking)
{
	const struct trace *trace = asking->input.trace;
	int error;

	asking->analysis = analysis_new(asking->input.trace, &asking->input.scope);
	error = inquiry_start(asking->report, asking->analysis, &asking->answer, asking->values,
			      &asking->inquiry);
	if (!error && !asking->inquiry->has_own_events && !trace->options.follow_margin)
		error = report_check_events(asking->report, asking->analysis);
	if (error && trace->damaged) {
		complain("%s", failure());
		return trace_check(trace);
	}
	return error ?: output_open(&asking->output, path);
}

void asking_close(struct asking *asking)
{
	analysis_free(&asking->analysis);
	input_close(&asking->input);
	text_free(&asking->output.text);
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
