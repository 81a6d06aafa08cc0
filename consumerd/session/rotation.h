/* SPDX-License-Identifier: MIT */
/*
 * A session's trace as a run of chunks. The current one is at the top of the output; finished
 * ones move to archives/BEGIN-END-NUMBER. Each is a whole trace, and each record is in one.
 */
#ifndef WISP_CONSUMERD_SESSION_ROTATION_H
#define WISP_CONSUMERD_SESSION_ROTATION_H

#include "consumerd/session/session.h"

void rotation_begin_chunk(struct session *session);

/* Finishes the current chunk. Unless @chunk is NULL, it gets its location, to be freed. */
int rotate(struct session *session, char **chunk);

/* The same for a trigger, unless one has rotated the session since @cause; see trigger.c. */
int rotate_once_for(struct session *session, u64 cause);

/* Deletes all that was recorded so far. */
int rotation_clear(struct session *session);

int rotation_configure(struct session *session, const struct rotation_schedule *changes);

/* Rotates if the chunk has reached its size. */
void rotation_check_size(struct session *session);
bool rotation_watches_size(const struct session *session);

/* As the session ends: if it ever rotated, the last chunk joins the others. */
void rotation_end(struct session *session);

void rotation_describe(const struct session *session, struct session_spec *status);
void rotation_free(struct session *session);

#endif
