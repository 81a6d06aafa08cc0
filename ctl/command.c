// SPDX-License-Identifier: MIT
#include "ctl/command.h"

#include "common/base/suggest.h"

int want_json;
static int want_help;
static const struct command *running;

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

static void spell_out_empty_value(const struct poptOption *option, void *opaque)
{
	char **word = opaque;
	bool bare = string_is(string_after(*word, "--"), option->longName) ||
		    (option->shortName && string_is(*word, (char[]){ '-', option->shortName, 0 }));

	if (bare && option->argInfo & POPT_ARGFLAG_OPTIONAL) {
		free(*word);
		*word = string_printf("--%s=", option->longName);
	}
}

static int parse_words(const struct command *command, const struct poptOption *options,
		       const char **typed, const char **words, json_t *rest)
{
	int count = count_of(words), result, left;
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
	left = arguments ? count_of(arguments) : 0;
	/* What follows the options is another command's, and stays as it was typed. */
	if (command->options_first)
		arguments = typed + count - left;
	for (int i = 0; i < left; i++)
		json_array_append_new(rest, json_string_nocheck(arguments[i]));
	return 0;
}

/* popt would take the next word for an optional value, so a bare --NAME becomes --NAME=. */
int options_parse(const struct command *command, const struct poptOption *options,
		  const char **typed, json_t *rest)
{
	int count = count_of(typed), error;
	autofree char **words = zalloc((count + 1) * sizeof(*words));

	for (int i = 0; i < count; i++) {
		words[i] = string_copy(typed[i]);
		visit_options(options, spell_out_empty_value, &words[i]);
	}
	error = parse_words(command, options, typed, (const char **)words, rest);
	for (int i = 0; i < count; i++)
		free(words[i]);
	return error;
}

static int parse_and_run(const struct command *command, const char **words)
{
	const struct poptOption options[] = {
		OPTION_TABLE(command->options ?: no_options),
		OPTION_TABLE(shared_options),
		POPT_TABLEEND,
	};
	json_auto_t *rest = json_array();
	int error = options_parse(command, options, words + 1, rest);
	autofree const char **arguments = zalloc((json_array_size(rest) + 1) * sizeof(*arguments));

	for (size_t i = 0; i < json_array_size(rest); i++)
		arguments[i] = json_string_value(json_array_get(rest, i));
	return error ?: run_parsed(command, arguments);
}

void split_commas(json_t *array, const char *list)
{
	while (list && *list) {
		size_t length = strcspn(list, ",");

		if (length)
			json_array_append_new(array, json_stringn_nocheck(list, length));
		list += length + (list[length] == ',');
	}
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
	if (!command->raw)
		return parse_and_run(command, arguments);
	want_help = string_is(arguments[1], "--help") || string_is(arguments[1], "-h");
	return run_parsed(command, arguments + 1);
}
