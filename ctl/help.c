// SPDX-License-Identifier: MIT
#include "common/base/order.h"
#include "ctl/command.h"

static const char *const group_titles[] = {
	[GROUP_RECORD] = "Record",
	[GROUP_READ] = "Read a trace",
	[GROUP_HOST] = "Look at the machine",
	[GROUP_SESSION] = "Run a session",
	[GROUP_OTHER] = "Other commands",
};

static int compare_commands(const void *left, const void *right)
{
	const struct command *a = left, *b = right;

	return order_of(a->group, b->group) ?: strcmp(a->name, b->name);
}

void help_print_overview(void)
{
	autofree VECTOR(struct command) commands = {};

	table_for_each(command, command)
		*vector_add(&commands) = *command;
	vector_sort(&commands, compare_commands);
	vector_for_each(command, &commands) {
		if (command == commands.items || command->group != command[-1].group)
			printf("\n%s:\n", group_titles[command->group]);
		printf("  %-16s  %s\n", command->name, command->summary);
	}
}

static int help(const char **arguments)
{
	const struct command *command = arguments[0] ? command_find(arguments[0]) : &wisp_program;

	if (!command)
		return -EINVAL;
	command_print_help(command);
	return 0;
}

TABLE_ROW(command, help) = {
	.name = "help",
	.group = GROUP_OTHER,
	.summary = "List the commands, or explain one.",
	.usage = "[SUBCOMMAND]",
	.examples = "  wisp help record\n",
	.arguments = "SUBCOMMAND",
	.max_arguments = 1,
	.run = help,
};
