/* SPDX-License-Identifier: MIT */
/*
 * How large a channel's rings are: as the user said, or as the session's `--memory` allows, or as
 * suits the machine.
 */
#ifndef WISP_CONSUMERD_SESSION_BUDGET_H
#define WISP_CONSUMERD_SESSION_BUDGET_H

#include "consumerd/session/session.h"

/* Shapes the rings of a channel that is not yet in its session. A @size or @count may be 0. */
int budget_shape(struct channel *channel, s64 size, s64 count);

/* Before a session's first start, when all its channels are known: gives each an equal share. */
int budget_share_out(struct session *session);

/* What the session's rings take once every CPU has written. */
u64 budget_used(const struct session *session);

#endif
