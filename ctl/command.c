// SPDX-License-Identifier: MIT
#include "ctl/command.h"

#include "common/base/suggest.h"

int want_json;
static int want_help;

static const struct poptOption no_options[] = { POPT_TABLEEND };

static const struct poptOption shared_options[] = {
	OPTION_FLAG("json", 0, &want_json, "print the result as JSON"),
	OPTION_FLAG("help", 'h', &want_help, "print this help"),
	POPT_TABLEEND,
};

const struct command *command_find(const char *name)
{
	struct suggestion suggestion = { .typed = name };

	table_for_each(command, command) {
		if (string_is(command->name, name))
			return command;
		suggest(&suggestion, command->name);
	}
	failure_set(0, "'%s' is not a command%s; 'wisp help' lists them", name, suggestion.hint);
	return NULL;
}

static void visit_options(const struct poptOption *option,
			  void (*visit)(const struct poptOption *, void *), void *state)
{
	for (; option && (option->longName || option->shortName || option->arg); option++) {
		if (option->argInfo == POPT_ARG_INCLUDE_TABLE)
			visit_options(option->arg, visit, state);
		else if (option->longName && option->descrip)
			visit(option, state);
	}
}

static void print_option(const struct poptOption *option, void *unused)
{
	autotext struct text left = {};

	if (option->shortName)
		text_printf(&left, "-%c, ", option->shortName);
	else
		text_add_string(&left, "    ");
	text_printf(&left, "--%s", option->longName);
	if (option->argDescrip)
		text_printf(&left, option->argInfo & POPT_ARGFLAG_OPTIONAL ? "[=%s]" : " %s",
			    option->argDescrip);
	printf("  %-30s %s\n", text_string(&left), option->descrip);
}

void command_print_help(const struct command *command)
{
	printf("usage: wisp %s %s\n\n%s\n\noptions:\n", command->name, command->usage ?: "",
	       command->summary);
	visit_options(command->options, print_option, NULL);
	visit_options(shared_options, print_option, NULL);
	if (command->examples)
		printf("\nexamples:\n%s", command->examples);
}

static void suggest_option(const struct poptOption *option, void *suggestion)
{
	autofree char *spelled = string_printf("--%s", option->longName);

	suggest(suggestion, spelled);
}

static int refuse_option(const struct command *command, const struct poptOption *options,
			 const char *typed, int error)
{
	autofree char *name = strndup(typed, strcspn(typed, "="));
	struct suggestion suggestion = { .typed = name };

	if (error == POPT_ERROR_BADOPT)
		visit_options(options, suggest_option, &suggestion);
	return fail(-EINVAL, "'%s': %s%s; see 'wisp %s --help'", typed, poptStrerror(error),
		    suggestion.hint, command->name);
}

static int count_of(const char **arguments)
{
	int count = 0;

	while (arguments[count])
		count++;
	return count;
}

static int run_parsed(const struct command *command, const char **arguments)
{
	int count = count_of(arguments);

	if (want_help) {
		command_print_help(command);
		return 0;
	}
	if (count < command->min_arguments)
		return fail(-EINVAL, "an argument is missing; usage: wisp %s %s", command->name,
			    command->usage);
	if (count > command->max_arguments)
		return fail(-EINVAL, "'%s' is one argument too many; usage: wisp %s %s",
			    arguments[command->max_arguments], command->name, command->usage ?: "");
	return command->run(arguments);
}

static void free_context(poptContext *context)
{
	poptFreeContext(*context);
}

static int parse_and_run(const struct command *command, const char **arguments)
{
	const struct poptOption options[] = {
		OPTION_TABLE(command->options ?: no_options),
		OPTION_TABLE(shared_options),
		POPT_TABLEEND,
	};
	__attribute__((cleanup(free_context))) poptContext context = poptGetContext(
		"wisp", count_of(arguments), arguments, options,
		POPT_CONTEXT_NO_EXEC | (command->options_first ? POPT_CONTEXT_POSIXMEHARDER : 0));
	const char *none[] = { NULL };
	int result;

	while ((result = poptGetNextOpt(context)) >= 0)
		;
	if (result != -1)
		return refuse_option(command, options, poptBadOption(context, 0), result);
	return run_parsed(command, poptGetArgs(context) ?: none);
}

int command_run(const char **arguments)
{
	const struct command *command = command_find(arguments[0]);

	if (!command)
		return -EINVAL;
	if (!command->raw)
		return parse_and_run(command, arguments);
	want_help = string_is(arguments[1], "--help") || string_is(arguments[1], "-h");
	return run_parsed(command, arguments + 1);
}
