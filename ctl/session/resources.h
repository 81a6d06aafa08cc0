/* SPDX-License-Identifier: MIT */
/* The options that say what a new session may take of the machine. */
#ifndef WISP_CTL_SESSION_RESOURCES_H
#define WISP_CTL_SESSION_RESOURCES_H

#include "ctl/command.h"

extern const struct poptOption resource_options[];

/* Adds what was given to a session's JSON. */
int resources_describe(json_t *session);

#endif
