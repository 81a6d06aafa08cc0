/* SPDX-License-Identifier: MIT */
/* Triggers: when a condition holds, act on a session or notify. doc/control.md has their JSON. */
#ifndef WISP_CONSUMERD_SESSION_TRIGGER_H
#define WISP_CONSUMERD_SESSION_TRIGGER_H

#include "consumerd/session/session.h"

#define TRIGGERS_MAX 64

void triggers_start_up(void);
void triggers_shut_down(void);

/* Gives it a name if it has none, and returns its JSON in @result. */
int trigger_add(const json_t *json, const struct peer *owner, json_t *result);
int trigger_remove(const char *name, const struct peer *peer);
/* As if its condition had held once. */
int trigger_fire(const char *name, const struct peer *peer);
json_t *triggers_json(const struct peer *peer);
bool triggers_exist(void);

/* A rotation begins, or, with the @chunk's location, has finished. */
void triggers_rotation(const struct session *session, const char *chunk);

#endif
