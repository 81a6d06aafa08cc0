/* SPDX-License-Identifier: MIT */
/* A subcommand of `wisp` is one file with one TABLE_ROW(command, ...); main.c does the rest. */
#ifndef WISP_CTL_COMMAND_H
#define WISP_CTL_COMMAND_H

#include <popt.h>

#include "common/base/error.h"
#include "common/base/json.h"
#include "common/base/memory.h"
#include "common/base/table.h"
#include "common/base/text.h"
#include "common/base/units.h"

enum command_group {
	GROUP_RECORD,
	GROUP_READ,
	GROUP_MACHINE,
	GROUP_SESSION,
	GROUP_OTHER,
};

#define ANY_NUMBER 65536

struct command {
	const char *name;
	enum command_group group;
	const char *summary;
	const char *usage;    /* what follows the name */
	const char *examples; /* whole lines */
	const struct poptOption *options;
	int min_arguments;
	int max_arguments;
	bool options_first; /* options end at the first argument */
	bool raw;	    /* it parses its own options; only --help is taken */

	/* @arguments ends with NULL. Returns an exit status, or fails. */
	int (*run)(const char **arguments);
};

TABLE_DECLARE(command);

/* --json, which every command takes. */
extern int want_json;

/* Rows for a table of options. They fill an int, a string, or a NULL-ended array of strings. */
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

/* NULL, with the error line set, for a name that no command has. */
const struct command *command_find(const char *name);
const struct command *command_running(void);
void command_print_help(const struct command *command);

/* Parses @words by @options alone. Arguments that are left over are appended to @rest. */
int options_parse(const struct command *command, const struct poptOption *options,
		  const char **words, json_t *rest);

/* Appends each part of a list with commas to @array. */
void split_commas(json_t *array, const char *list);

/* Whether @text can go into JSON unchanged. Fails if not. */
int check_utf8(const char *text);

/* @arguments starts with the command's name. */
int command_run(const char **arguments);

#endif
