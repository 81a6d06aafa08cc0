// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <unistd.h>

#include "ctl/outcome.h"

static int want_commands, ignored;
static char *mi_format, *group, *foreign_path;

/* What may stand before the command. All but --json are LTTng's. */
static const struct poptOption options[] = {
	OPTION_FLAG("json", 0, &want_json, "print the result as JSON"),
	OPTION_TEXT("mi", 'm', &mi_format, "xml", "print it as LTTng's machine interface does"),
	OPTION_FLAG("quiet", 'q', &want_quiet, "print only warnings and errors"),
	OPTION_FLAG("list-commands", 0, &want_commands, "print the commands' names"),
	OPTION_FLAG("verbose", 'v', &ignored, NULL),
	OPTION_FLAG("no-sessiond", 'n', &ignored, NULL),
	OPTION_TEXT("group", 'g', &group, "GROUP", NULL),
	OPTION_TEXT("sessiond-path", 0, &foreign_path, "PATH", NULL),
	OPTION_TEXT("relayd-path", 0, &foreign_path, "PATH", NULL),
	POPT_TABLEEND,
};

static int run(const char **arguments)
{
	const char *help[] = { "help", NULL };
	int result;

	if (mi_format && !string_is(mi_format, "xml"))
		return fail(-EINVAL, "'--mi %s' is not a format; use --mi xml or --json",
			    mi_format);
	if (foreign_path || (group && !string_is(group, "tracing")))
		return fail(-EINVAL, "%s; leave the option out",
			    foreign_path ?
				    "--sessiond-path and --relayd-path name LTTng's daemons" :
				    "--group can only be 'tracing'");
	want_xml = !!mi_format;
	if (want_commands) {
		table_for_each(command, command)
			puts(command->name);
		return 0;
	}
	result = command_run(arguments[0] ? arguments : help);
	if (result < 0 && command_running())
		outcome_print(NULL);
	return result;
}

const struct command wisp_program = {
	.name = "wisp",
	.summary = "Trace the kernel and programs on one timeline, and turn traces into answers.",
	.usage = "[OPTION]... SUBCOMMAND [ARGUMENT]...",
	.print_more = help_print_overview,
	.examples = "  wisp check\n"
		    "  wisp record -- ./server\n"
		    "  wisp report summary\n"
		    "  wisp help record\n",
	.options = options,
	.arguments = "SUBCOMMAND",
	.max_arguments = ANY_NUMBER,
	.options_first = true,
	.run = run,
};

/* Or a socket would take a closed one's number, and get our messages. An exec closes it again. */
static void hold_standard_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/", O_PATH | O_CLOEXEC);
}

int main(int argc, const char **argv)
{
	hold_standard_descriptors();
	return command_main(&wisp_program, argv);
}
