/* SPDX-License-Identifier: MIT */
/* One session, in full. */
#ifndef WISP_CTL_SESSION_STATUS_H
#define WISP_CTL_SESSION_STATUS_H

#include "common/model/rule.h"

/* The current one for NULL. Shows only the domain and the channel that `subject` names, if any. */
int status_show(const char *name);

/* A rule, in a line. The caller frees it. */
char *rule_shown(const struct rule *rule);

#endif
