// SPDX-License-Identifier: MIT
#include "ctl/command.h"

static const char *const group_titles[] = {
	[GROUP_RECORD] = "Record",
	[GROUP_READ] = "Read a trace",
	[GROUP_MACHINE] = "Look at the machine",
	[GROUP_SESSION] = "Run a session",
	[GROUP_OTHER] = "Other",
};

static int help(const char **arguments)
{
	if (arguments[0]) {
		const struct command *command = command_find(arguments[0]);

		if (!command)
			return -EINVAL;
		command_print_help(command);
		return 0;
	}
	printf("usage: wisp COMMAND [OPTION]...\n");
	for (size_t group = 0; group < ARRAY_SIZE(group_titles); group++) {
		printf("\n%s:\n", group_titles[group]);
		table_for_each(command, command)
			if (command->group == group)
				printf("  %-17s %s\n", command->name, command->summary);
	}
	printf("\nStart with 'wisp record -- COMMAND'. 'wisp help COMMAND' says more.\n");
	return 0;
}

TABLE_ROW(command, help) = {
	.name = "help",
	.group = GROUP_OTHER,
	.summary = "List the commands, or explain one.",
	.usage = "[COMMAND]",
	.examples = "  wisp help record\n",
	.max_arguments = 1,
	.run = help,
};
