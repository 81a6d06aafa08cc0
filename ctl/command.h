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
#define OPTION_TABLE(table)                                                     \
	{                                                                       \
		NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)(table), 0, NULL, NULL \
	}

/* NULL, with the error line set, for a name that no command has. */
const struct command *command_find(const char *name);
void command_print_help(const struct command *command);

/* @arguments starts with the command's name. */
int command_run(const char **arguments);

#endif
