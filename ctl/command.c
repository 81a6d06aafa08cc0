// SPDX-License-Identifier: MIT
#include "ctl/command.h"

#include "common/base/suggest.h"

static const struct command *running;

const struct command *command_find(const char *name)
{
	struct suggestion suggestion = { .typed = name };

	table_for_each(command, command)
		if (suggest(&suggestion, command->name))
			return command;
	failure_set(0, "'%s' is not a command%s; 'wisp help' lists them", name, suggestion.hint);
	return NULL;
}

int check_utf8(const char *text)
{
	json_auto_t *string = text ? json_string(text) : json_null();

	return string ? 0 :
			fail(-EILSEQ, "'%s' is not UTF-8, as names and paths here must be", text);
}

const struct command *command_running(void)
{
	return running;
}

int command_run(const char **arguments)
{
	const struct command *command = command_find(arguments[0]);

	if (!command)
		return -EINVAL;
	running = command;
	for (int i = 1; command->group == GROUP_SESSION && arguments[i]; i++)
		if (check_utf8(arguments[i]))
			return -EILSEQ;
	return command_execute(command, arguments + 1);
}
