// SPDX-License-Identifier: MIT
#include "ctl/outcome.h"

static int want_help, want_version, want_commands, ignored;
static char *machine_format, *group, *foreign_path;

/* What may stand before the command. All but --json are LTTng's. */
static const struct poptOption options[] = {
	OPTION_FLAG("json", 0, &want_json, ""),
	OPTION_TEXT("mi", 'm', &machine_format, "xml", ""),
	OPTION_FLAG("quiet", 'q', &want_quiet, ""),
	OPTION_FLAG("help", 'h', &want_help, ""),
	OPTION_FLAG("version", 'V', &want_version, ""),
	OPTION_FLAG("list-commands", 0, &want_commands, ""),
	OPTION_FLAG("verbose", 'v', &ignored, NULL),
	OPTION_FLAG("no-sessiond", 'n', &ignored, NULL),
	OPTION_TEXT("group", 'g', &group, "GROUP", NULL),
	OPTION_TEXT("sessiond-path", 0, &foreign_path, "PATH", NULL),
	OPTION_TEXT("relayd-path", 0, &foreign_path, "PATH", NULL),
	POPT_TABLEEND,
};

static int run(const char **words, int count)
{
	const char *help[] = { "help", NULL }, *version[] = { "version", NULL };
	json_auto_t *rest = json_array();
	int error = options_parse(&(struct command){ "help", .options_first = true }, options,
				  words, rest);

	if (error)
		return error;
	if (machine_format && !string_is(machine_format, "xml"))
		return fail(-EINVAL, "'--mi %s' is not a format; use --mi xml or --json",
			    machine_format);
	if (foreign_path || (group && !string_is(group, "tracing")))
		return fail(-EINVAL, "%s; leave the option out",
			    foreign_path ?
				    "--sessiond-path and --relayd-path name LTTng's daemons" :
				    "--group can only be 'tracing'");
	want_xml = !!machine_format;
	if (want_commands) {
		table_for_each(command, command)
			puts(command->name);
		return 0;
	}
	if (want_version)
		return command_run(version);
	return command_run(
		want_help || !json_array_size(rest) ? help : words + count - json_array_size(rest));
}

int main(int argc, const char **argv)
{
	int result = run(argv + 1, argc - 1);

	if ((fflush(stdout) || ferror(stdout)) && result >= 0)
		result = fail_errno("cannot write to standard output");
	if (result >= 0)
		return result;
	complain("%s", failure());
	if (command_running())
		outcome_for_machines(NULL);
	return 1;
}
