// SPDX-License-Identifier: MIT
#include "common/command/command.h"

#include "common/base/suggest.h"
#include "common/command/complete.h"

int want_json;
static int want_help, want_version;

static const struct poptOption no_options[] = { POPT_TABLEEND };

static const struct poptOption help_option[] = {
	OPTION_FLAG("help", 'h', &want_help, "print this help"),
	POPT_TABLEEND,
};

static const struct poptOption subcommand_options[] = {
	OPTION_FLAG("json", 0, &want_json, "print the result as JSON"),
	OPTION_TABLE(help_option),
	POPT_TABLEEND,
};

static const struct poptOption program_options[] = {
	OPTION_FLAG("version", 'V', &want_version, "print the version"),
	OPTION_TABLE(help_option),
	POPT_TABLEEND,
};

static const struct poptOption *shared_options(const struct command *command)
{
	return command->group == GROUP_PROGRAM ? program_options : subcommand_options;
}

static void gather(const struct poptOption *option, option_list *list)
{
	for (; option && (option->longName || option->shortName || option->arg); option++) {
		if (option->argInfo == POPT_ARG_INCLUDE_TABLE)
			gather(option->arg, list);
		else if (option->longName && option->descrip)
			*vector_add(list) = option;
	}
}

option_list command_options(const struct command *command)
{
	option_list list = {};

	gather(command->options, &list);
	gather(shared_options(command), &list);
	return list;
}

const char *command_prefix(const struct command *command)
{
	return command->group == GROUP_PROGRAM ? "" : "wisp ";
}

int words_count(const char **words)
{
	int count = 0;

	while (words && words[count])
		count++;
	return count;
}

static int refuse_option(const struct command *command, const struct poptOption *options,
			 const char *typed, int error)
{
	autofree char *name = strndup(typed, strcspn(typed, "="));
	struct suggestion suggestion = { .typed = name };
	autofree option_list known = {};

	gather(error == POPT_ERROR_BADOPT ? options : NULL, &known);
	vector_for_each(option, &known) {
		autofree char *spelled = string_printf("--%s", (*option)->longName);

		suggest(&suggestion, spelled);
	}
	return fail(-EINVAL, "'%s': %s%s; see '%s%s --help'", typed, poptStrerror(error),
		    suggestion.hint, command_prefix(command), command->name);
}

static void free_context(poptContext *context)
{
	poptFreeContext(*context);
}

static int parse_words(const struct command *command, const struct poptOption *options,
		       const char **typed, const char **words, string_list *rest)
{
	int count = words_count(words), result, left;
	__attribute__((cleanup(free_context))) poptContext context =
		poptGetContext("wisp", count, words, options,
			       POPT_CONTEXT_NO_EXEC | POPT_CONTEXT_KEEP_FIRST |
				       (command->options_first ? POPT_CONTEXT_POSIXMEHARDER : 0));
	const char **arguments;

	while ((result = poptGetNextOpt(context)) >= 0)
		;
	if (result != -1)
		return refuse_option(command, options, poptBadOption(context, 0), result);
	arguments = poptGetArgs(context);
	left = words_count(arguments);
	/* What follows the options is another command's, and stays as it was typed. */
	if (command->options_first)
		arguments = typed + count - left;
	for (int i = 0; i < left; i++)
		strings_add(rest, arguments[i]);
	return 0;
}

/* popt would take the next word for an optional value, so a bare --NAME becomes --NAME=. */
static char *spell_out(const option_list *known, const char *word)
{
	vector_for_each(each, known) {
		const struct poptOption *option = *each;
		const char letter[] = { '-', option->shortName, 0 };

		if (option->argInfo & POPT_ARGFLAG_OPTIONAL &&
		    (string_is(string_after(word, "--"), option->longName) ||
		     (option->shortName && string_is(word, letter))))
			return string_printf("--%s=", option->longName);
	}
	return string_copy(word);
}

int options_parse(const struct command *command, const struct poptOption *options,
		  const char **typed, string_list *rest)
{
	int count = words_count(typed), error;
	autofree char **words = zalloc((count + 1) * sizeof(*words));
	autofree option_list known = {};
	bool ended = false;

	gather(options, &known);
	for (int i = 0; i < count; i++) {
		/* Where a command has no arguments, the next word can only be the value. */
		bool has_value = !command->max_arguments && typed[i + 1] && *typed[i + 1] != '-';

		ended |= string_is(typed[i], "--");
		words[i] = ended || has_value ? string_copy(typed[i]) : spell_out(&known, typed[i]);
	}
	error = parse_words(command, options, typed, (const char **)words, rest);
	for (int i = 0; i < count; i++)
		free(words[i]);
	return error;
}

int command_parse(const struct command *command, const char **words, string_list *rest)
{
	const struct poptOption options[] = {
		OPTION_TABLE(command->options ?: no_options),
		OPTION_TABLE(shared_options(command)),
		POPT_TABLEEND,
	};

	return options_parse(command, options, words, rest);
}

static int run_parsed(const struct command *command, const char **arguments)
{
	int count = words_count(arguments);

	if (want_help) {
		command_print_help(command);
		return 0;
	}
	if (want_version) {
		printf("%s %s\n", command->name, WISP_VERSION);
		return 0;
	}
	if (count < command->min_arguments)
		return fail(-EINVAL, "an argument is missing; usage: %s%s %s",
			    command_prefix(command), command->name, command->usage);
	if (count > command->max_arguments)
		return fail(-EINVAL, "'%s' is one argument too many; usage: %s%s %s",
			    arguments[command->max_arguments], command_prefix(command),
			    command->name, command->usage ?: "");
	return command->run(arguments);
}

static int parse_and_run(const struct command *command, const char **words)
{
	autostrings string_list rest = {};
	int error = command_parse(command, words, &rest);
	autofree const char **arguments = zalloc((rest.count + 1) * sizeof(*arguments));

	for (size_t i = 0; i < rest.count; i++)
		arguments[i] = rest.items[i];
	return error ?: run_parsed(command, arguments);
}

int command_execute(const struct command *command, const char **words)
{
	if (!command->raw)
		return parse_and_run(command, words);
	for (const char **word = words; *word; word++)
		want_help |= string_is(*word, "--help") || string_is(*word, "-h");
	return run_parsed(command, words);
}

int command_main(const struct command *program, const char **argv)
{
	const char **words = argv + !!argv[0];
	int result = 0;

	if (string_is(words[0], "--complete") && words[1])
		command_complete(program, words + 1);
	else
		result = command_execute(program, words);
	if ((fflush(stdout) || ferror(stdout)) && result >= 0)
		result = fail_errno("cannot write to standard output");
	if (result < 0)
		complain("%s", failure());
	return result < 0 ? 1 : result;
}
