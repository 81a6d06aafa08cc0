/* SPDX-License-Identifier: MIT */
/* What `wisp record` is asked to record, and the channels and rules that this comes to. */
#ifndef WISP_CTL_RECORD_WISH_H
#define WISP_CTL_RECORD_WISH_H

#include "ctl/command.h"

extern const struct poptOption wish_options[];

/* Adds the options that each --for stands for, and checks the rest. @attached is -p's, or 0. */
int wish_complete(const struct command *record, bool has_command, pid_t attached);

/* Gives @session its channels and rules. */
int wish_enable(const char *session);

/* Fails if the started @session shows that a report can get nothing from the attached process. */
int wish_check_served(const json_t *session);

/* Sets LD_PRELOAD in @environment, if the command needs the library. */
int wish_preload(json_t *environment);

/* Whether the user named a helper that must be preloaded. */
bool wish_has_helpers(void);

/* The report to ask next. */
const char *wish_report(void);

#endif
