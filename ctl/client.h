/* SPDX-License-Identifier: MIT */
/* The command's one connection to the daemon, through libwispctl. */
#ifndef WISP_CTL_CLIENT_H
#define WISP_CTL_CLIENT_H

#include <wisp/ctl.h>

#include "common/model/message.h"
#include "ctl/command.h"

/* Needed only to start the daemon, or to get at the connection. */
int client_connect(unsigned int flags, struct wisp_ctl **ctl);

/* Sends the arguments in @message, parses the result into it, and prints any warnings. */
int ask(const char *request, struct message *message);

/* The same, about session @name or, for NULL, the current one. The result has "session" too. */
int ask_session(const char *request, const char *name, struct message *message);

/* Fills `sessions`, which stays empty if no daemon runs. */
int ask_sessions(struct message *message);

/* For requests that are not about the model. Takes @arguments. Either pointer may be NULL. */
int ask_json(const char *request, json_t *arguments, json_t **result);

#endif
