/* SPDX-License-Identifier: MIT */
/* Enforces the privilege that each kind of rule declares; see common/model/rule.h. */
#ifndef WISP_CONSUMERD_SESSION_PRIVILEGE_H
#define WISP_CONSUMERD_SESSION_PRIVILEGE_H

#include "consumerd/session/session.h"

int privilege_to_add(const struct session *session, const struct peer *peer,
		     const struct rule *rule);

/* Fails if the session's events may not go to an output that @reader has named. */
int privilege_to_read(const struct session *session, const struct peer *reader);

#endif
