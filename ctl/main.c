// SPDX-License-Identifier: MIT
#include "ctl/command.h"

static int run(const char **arguments)
{
	const char *help[] = { "help", NULL }, *version[] = { "version", NULL };

	if (string_is(*arguments, "--json")) {
		want_json = true;
		arguments++;
	}
	if (!*arguments || string_is(*arguments, "--help") || string_is(*arguments, "-h"))
		return command_run(help);
	if (string_is(*arguments, "--version") || string_is(*arguments, "-V"))
		return command_run(version);
	return command_run(arguments);
}

int main(int argc, const char **argv)
{
	int result = run(argv + 1);

	if ((fflush(stdout) || ferror(stdout)) && result >= 0)
		result = fail_errno("cannot write to standard output");
	if (result >= 0)
		return result;
	complain("%s", failure());
	return 1;
}
