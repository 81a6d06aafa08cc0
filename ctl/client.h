/* SPDX-License-Identifier: MIT */
/* The command's one connection to the daemon, through libwispctl. */
#ifndef WISP_CTL_CLIENT_H
#define WISP_CTL_CLIENT_H

#include <wisp/ctl.h>

#include "ctl/command.h"

/* Needed only to start the daemon, or to get at the connection. */
int client_connect(unsigned int flags, struct wisp_ctl **ctl);

/* Takes @arguments, which may be NULL, and prints any warnings. @result may be NULL. */
int ask(const char *request, json_t *arguments, json_t **result);

/* The same, about session @name or, for NULL, the current one. The result has "session" too. */
int ask_session(const char *request, const char *name, json_t *arguments, json_t **result);

/* An array, which is empty if no daemon runs. */
int ask_sessions(json_t **sessions);

#endif
