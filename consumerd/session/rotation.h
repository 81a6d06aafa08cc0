/* SPDX-License-Identifier: MIT */
/*
 * A session's trace as a run of chunks. The current one is at the top of the output; finished
 * ones move to archives/BEGIN-END-NUMBER. Each is a whole trace, and each record is in one.
 */
#ifndef WISP_CONSUMERD_SESSION_ROTATION_H
#define WISP_CONSUMERD_SESSION_ROTATION_H

#include "consumerd/session/session.h"

void rotation_begin_chunk(struct session *session);

/* Finishes the current chunk. If there is a @result, its "chunk" says where that is. */
int rotate(struct session *session, json_t *result);

/* The same for a trigger, unless one has rotated the session since @cause; see trigger.c. */
int rotate_once_for(struct session *session, u64 cause);

/* Deletes all that was recorded so far. */
int rotation_clear(struct session *session);

/* Sets those of "timer_ns", "size", "keep_size" and "keep_age_ns" that @json has; 0 is off. */
int rotation_configure(struct session *session, const json_t *json);

/* Rotates if the chunk has reached its size. */
void rotation_check_size(struct session *session);
bool rotation_watches_size(const struct session *session);

/* As the session ends: if it ever rotated, the last chunk joins the others. */
void rotation_end(struct session *session);

void rotation_describe(const struct session *session, json_t *status);
void rotation_free(struct session *session);

#endif
