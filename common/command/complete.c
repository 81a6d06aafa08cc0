// SPDX-License-Identifier: MIT
#include "common/command/complete.h"

#include <ctype.h>

static const char *whole; /* the word being completed */
static const char *part;  /* its end, past any "--option=" and earlier items of a list */

void offer(const char *word, const char *meaning)
{
	autotext struct text safe = {};

	if (!word || !string_after(word, part))
		return;
	/* Names of sessions, events and processes are other people's bytes. */
	text_add_printable(&safe, word, strlen(word));
	text_add_string(&safe, "\t");
	if (meaning)
		text_add_printable(&safe, meaning, strcspn(meaning, "\n"));
	printf("%.*s%s\n", (int)(part - whole), whole, safe.bytes);
}

static void offer_alternative(const char *name)
{
	if (islower(*name))
		offer(name, NULL);
	else if (string_is(name, "FILE") || string_is(name, "DIR"))
		puts(*name == 'F' ? ":files" : ":folders");
	table_for_each(completer, completer)
		if (string_is(name, completer->kind))
			completer->offer_all();
}

void offer_kind(const char *kind)
{
	autofree char *names = string_copy(kind);
	char *list = strstr(names, ",..."), *rest = names;

	if (list) {
		*list = '\0';
		part = strchr(part, ',') ? strrchr(part, ',') + 1 : part;
	}
	while (rest)
		offer_alternative(strsep(&rest, "|"));
}

static void offer_options(const option_list *options)
{
	vector_for_each(option, options) {
		autofree char *spelled = string_printf("--%s", (*option)->longName);

		offer(spelled, (*option)->descrip);
	}
}

/*
 * The option with a value that @word names:
 * "--name", "--name=..." or letters that end in its own.
 */
static const struct poptOption *option_named(const option_list *options, const char *word)
{
	autofree char *name = strndup(word, strcspn(word, "="));
	const char *spelled = string_after(name, "--");

	vector_for_each(option, options) {
		bool named = spelled ?
				     string_is(spelled, (*option)->longName) :
				     *name == '-' && name[strlen(name) - 1] == (*option)->shortName;

		if (named && (*option)->argDescrip)
			return *option;
	}
	return NULL;
}

/* The last kind stands for all further arguments. */
static char *argument_kind(const struct command *command, size_t index)
{
	const char *kinds = index < (size_t)command->max_arguments ? command->arguments ?: "" : "";

	for (; index && strchr(kinds, ' '); index--)
		kinds = strchr(kinds, ' ') + 1;
	return strndup(kinds, strcspn(kinds, " "));
}

static void complete_argument(const struct command *command, size_t index, bool options_ended,
			      const option_list *options)
{
	autofree char *kind = argument_kind(command, index);
	const char *inner = strstr(command->arguments ?: "", "COMMAND");

	if (*whole == '-' && !options_ended) {
		offer_options(options);
	} else if (string_is(kind, "COMMAND")) {
		for (const char *at = command->arguments; at < inner; at++)
			index -= *at == ' ';
		printf(":command %zu\n", index + 1);
	} else if (*kind) {
		offer_kind(kind);
	} else if (!*whole) {
		offer_options(options);
	}
}

void command_complete(const struct command *command, const char **words)
{
	int last = words_count(words) - 1;
	autofree const char **earlier = zalloc((last + 1) * sizeof(*earlier));
	autofree option_list options = command_options(command);
	const struct poptOption *joined = option_named(&options, words[last]);
	const struct poptOption *awaiting = last ? option_named(&options, words[last - 1]) : NULL;
	autostrings string_list rest = {};
	bool ended = false;
	size_t given;

	if (awaiting && (awaiting->argInfo & POPT_ARGFLAG_OPTIONAL || strchr(words[last - 1], '=')))
		awaiting = NULL;
	for (int i = 0; i < last; i++) {
		earlier[i] = words[i];
		ended |= string_is(words[i], "--");
	}
	whole = part = words[last];
	command_parse(command, earlier, &rest);
	given = rest.count;
	ended |= command->options_first && given;

	if (command->group == GROUP_PROGRAM && given) {
		table_for_each(command, subcommand)
			if (string_is(subcommand->name, words[last - given]))
				command_complete(subcommand, words + last - given + 1);
	} else if (awaiting && !ended) {
		offer_kind(awaiting->argDescrip);
	} else if (joined && !ended && strchr(whole, '=')) {
		part = strchr(whole, '=') + 1;
		offer_kind(joined->argDescrip);
	} else {
		complete_argument(command, given, ended, &options);
	}
}
