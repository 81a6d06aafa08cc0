/* SPDX-License-Identifier: MIT */
/* The options that say which clock a new session uses, and what it may take of the host. */
#ifndef WISP_CTL_SESSION_RESOURCES_H
#define WISP_CTL_SESSION_RESOURCES_H

#include "common/model/session.h"
#include "ctl/command.h"

extern const struct poptOption resource_options[];

/* Sets those that were given. */
int resources_parse(struct session_settings *session);

#endif
