/* SPDX-License-Identifier: MIT */
/*
 * `PROGRAM --complete WORD...` says what the last word can become, to the scripts in
 * dist/completion/. Each line is a whole word, then a tab and its meaning; or it is one of
 *
 *	:files, :folders	the shell should add those
 *	:command COUNT		the last COUNT words are another command, for the shell to complete
 *
 * What a value can be follows from its kind, as --help shows it. Alternatives stand between
 * bars, and ",..." makes a list. One in lower case stands for itself; one in capitals is FILE,
 * DIR, COMMAND, or the name of a TABLE_ROW(completer, ...). Any other offers nothing.
 */
#ifndef WISP_COMMON_COMMAND_COMPLETE_H
#define WISP_COMMON_COMMAND_COMPLETE_H

#include "common/base/table.h"
#include "common/command/command.h"

/* The earlier options have been parsed when it runs. It starts nothing and reports no failure. */
struct completer {
	const char *kind;
	void (*offer_all)(void);
};

TABLE_DECLARE(completer);

/* Prints @word if it fits what is typed. @meaning may be NULL. */
void offer(const char *word, const char *meaning);
void offer_kind(const char *kind);

/* For `wisp`, whose first argument is one of these. */
TABLE_DECLARE(command);

void command_complete(const struct command *command, const char **words);

#endif
