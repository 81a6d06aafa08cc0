/* SPDX-License-Identifier: MIT */
/* Triggers: when a condition holds, act on a session or notify. This module owns them. */
#ifndef WISP_CONSUMERD_SESSION_TRIGGER_H
#define WISP_CONSUMERD_SESSION_TRIGGER_H

#include "common/model/message.h"
#include "consumerd/session/session.h"

#define TRIGGERS_MAX 64

void triggers_start_up(void);
void triggers_shut_down(void);

/* Adds a copy, after giving @spec its owner and, if it has none, a name. */
int trigger_add(struct trigger_spec *spec, const struct peer *owner);
int trigger_remove(const char *name, const struct peer *peer);
/* As if its condition had held once. */
int trigger_fire(const char *name, const struct peer *peer);
/* Before @session is destroyed: its own triggers act a last time, and are removed. */
void triggers_end_with(const struct session *session);
/* Appends copies of those that @peer may see. */
void triggers_describe(const struct peer *peer, struct message *result);
bool triggers_exist(void);
/* Whether a trigger counts events on @clock, so that rings with that clock are in use. */
bool triggers_use_clock(const struct ctf_clock *clock);

/* A rotation begins, or, with the @chunk's location, has finished. */
void triggers_rotation(const struct session *session, const char *chunk);

#endif
