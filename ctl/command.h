/* SPDX-License-Identifier: MIT */
/* A subcommand of `wisp` is one file with one TABLE_ROW(command, ...); main.c does the rest. */
#ifndef WISP_CTL_COMMAND_H
#define WISP_CTL_COMMAND_H

#include "common/base/units.h"
#include "common/command/complete.h"

/* `wisp` itself, with the options that may stand before a subcommand. */
extern const struct command wisp_program;

/* NULL, with the error line set, for a name that no command has. */
const struct command *command_find(const char *name);
const struct command *command_running(void);

/* Whether @text can go into JSON unchanged. Fails if not. */
int check_utf8(const char *text);

/* @arguments starts with the command's name. */
int command_run(const char **arguments);

void help_print_overview(void);

#endif
