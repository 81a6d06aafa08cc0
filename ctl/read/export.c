// SPDX-License-Identifier: MIT
/* `wisp export`: picks a format from analyze/export/ and writes a trace in it. */
#include <unistd.h>

#include "analyze/export.h"
#include "common/base/suggest.h"
#include "ctl/read/input.h"

static char *format_name, *path;

static const struct poptOption options[] = {
	OPTION_TEXT("format", 'f', &format_name, "FORMAT",
		    "perfetto, jsonl, csv or ctf; by default, as FILE is named"),
	OPTION_TEXT("output", 'o', &path, "FILE", "write there, not to standard output"),
	OPTION_TABLE(event_options),
	POPT_TABLEEND,
};

static const struct format *find_format(void)
{
	struct suggestion suggestion = { .typed = format_name ?: "" };
	const char *extension = path ? strrchr(path, '.') : NULL;
	autotext struct text known = {};

	table_for_each(format, format) {
		if (format_name ? string_is(format_name, format->name) :
				  extension && string_is(extension, format->extension))
			return format;
		suggest(&suggestion, format->name);
		text_printf(&known, "%s%s (%s)", known.length ? ", " : "", format->name,
			    format->summary);
	}
	if (string_is(format_name, "folded"))
		failure_set(
			0,
			"'folded' stacks come from a report, as in 'wisp report oncpu --folded'");
	else if (format_name)
		failure_set(0, "'%s' is not a format%s; there are %s", format_name, suggestion.hint,
			    known.bytes);
	else
		failure_set(0, "--format is missing; there are %s", known.bytes);
	return NULL;
}

static int export_folder(const struct format *format, const struct input *input)
{
	if (!path)
		return fail(-EINVAL, "'%s' is a folder of files; name it with -o", format->name);
	if (input->scope.filter || input->scope.begin || input->scope.end)
		return fail(-EINVAL,
			    "'%s' copies the whole trace; leave out --event, --filter, --begin and "
			    "--end",
			    format->name);
	return format->write_folder(input->trace, path);
}

static int export(const char **arguments)
{
	const struct format *format = find_format();
	struct trace_options reading = { .progress = path || !isatty(STDOUT_FILENO) };
	autoinput struct input input = {};
	struct output_file output;
	int error = format ? input_open(&input, arguments[0], &reading, format->seeks) : -EINVAL;

	if (error)
		return error;
	if (format->write_folder)
		return export_folder(format, &input);
	error = output_open(&output, path);
	if (error)
		return error;
	format->write(input.trace, &input.scope, &output);
	return output_close(&output) ?: input_verdict(&input);
}

TABLE_ROW(command, export) = {
	.name = "export",
	.group = GROUP_READ,
	.summary = "Write a trace in a format that other tools read.",
	.usage = "--format FORMAT [TRACE] [-o FILE] [OPTION]...",
	.details = "Without a TRACE, it takes the one that was last made.",
	.examples = "  wisp export --format perfetto ./trace -o trace.json\n"
		    "  wisp export ./trace --event 'shop:*' -o shop.csv\n",
	.page = "export.md",
	.options = options,
	.arguments = "TRACE",
	.max_arguments = 1,
	.run = export,
};
