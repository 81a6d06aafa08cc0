/* SPDX-License-Identifier: MIT */
/* What a trigger does. An action is {"type", "session", "every" or "once_after", ...}. */
#ifndef WISP_CONSUMERD_SESSION_ACTION_H
#define WISP_CONSUMERD_SESSION_ACTION_H

#include "common/base/json.h"
#include "consumerd/control/peer.h"

struct firing {
	const char *trigger;
	const struct peer *owner;
	u64 before; /* how often the condition had held */
	u64 after;  /* and has now */
	const char *chunk;
	u64 cause; /* see consumerd/session/trigger.c */
};

int action_check(const json_t *action);

/* Runs it once, if its rate policy calls for any of these firings. */
void action_run(const json_t *action, const struct firing *firing);

#endif
