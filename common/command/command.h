/* SPDX-License-Identifier: MIT */
/*
 * A command line, described once. Parsing, --help, the man page (dist/man/from-help.awk) and the
 * shells' completion (complete.h) all come from this description.
 */
#ifndef WISP_COMMON_COMMAND_COMMAND_H
#define WISP_COMMON_COMMAND_COMMAND_H

#include <popt.h>

#include "common/base/error.h"
#include "common/base/json.h"
#include "common/base/string_list.h"

enum command_group {
	GROUP_PROGRAM, /* a whole program; the rest are subcommands of `wisp` */
	GROUP_RECORD,
	GROUP_READ,
	GROUP_HOST,
	GROUP_SESSION,
	GROUP_OTHER,
};

#define ANY_NUMBER 65536
#define HELP_COLUMN 33 /* where an option's meaning starts */

struct command {
	const char *name;
	enum command_group group;
	const char *summary;
	const char *usage;	  /* what follows the name */
	const char *details;	  /* for --help, which folds it into lines */
	void (*print_more)(void); /* further sections, by help_print_item() */
	const char *examples;	  /* whole lines */
	const char *page;	  /* in doc/ */
	const struct poptOption *options;
	const char *arguments; /* for completion: a kind of value for each, between spaces */
	int min_arguments;
	int max_arguments;
	bool options_first; /* options end at the first argument */
	bool raw;	    /* it parses its own options; only --help is taken */

	/* @arguments ends with NULL. Returns an exit status, or fails. */
	int (*run)(const char **arguments);
};

/* --json, which every subcommand takes. */
extern int want_json;

/*
 * Rows for a table of options. They fill an int, a string, or a NULL-ended array of strings.
 * @value is the kind of value, as complete.h reads it. An option without @help is not shown.
 */
#define OPTION_FLAG(name, letter, place, help)                    \
	{                                                         \
		name, letter, POPT_ARG_NONE, place, 0, help, NULL \
	}
#define OPTION_TEXT(name, letter, place, value, help)                \
	{                                                            \
		name, letter, POPT_ARG_STRING, place, 0, help, value \
	}
#define OPTION_LIST(name, letter, place, value, help)              \
	{                                                          \
		name, letter, POPT_ARG_ARGV, place, 0, help, value \
	}
/* As --NAME or --NAME=VALUE. Without a value, the string is empty. */
#define OPTION_MAYBE(kind, name, letter, place, value, help)                                 \
	{                                                                                    \
		name, letter, POPT_ARG_##kind | POPT_ARGFLAG_OPTIONAL, place, 0, help, value \
	}
#define OPTION_TABLE(table)                                                     \
	{                                                                       \
		NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)(table), 0, NULL, NULL \
	}

typedef VECTOR(const struct poptOption *) option_list;

/* Those that are shown, in order, with those that every command has. The caller frees it. */
option_list command_options(const struct command *command);

/* "wisp " for a subcommand: what is typed before the name. */
const char *command_prefix(const struct command *command);

/* Parses @words by @options alone. Arguments that are left over are appended to @rest. */
int options_parse(const struct command *command, const struct poptOption *options,
		  const char **words, string_list *rest);
/* The same, by all the options of @command. */
int command_parse(const struct command *command, const char **words, string_list *rest);

/* Parses the @words that follow the name, and runs the command or does as --help asks. */
int command_execute(const struct command *command, const char **words);

/* The whole of a main(): also completes, flushes and reports a failure. */
int command_main(const struct command *program, const char **argv);

void command_print_help(const struct command *command);
void help_print_item(const char *term, const char *meaning);

int words_count(const char **words);

#endif
