/* SPDX-License-Identifier: MIT */
/* A flight recorder's outputs, and the snapshots of its rings that go there. */
#ifndef WISP_CONSUMERD_SESSION_SNAPSHOT_H
#define WISP_CONSUMERD_SESSION_SNAPSHOT_H

#include "consumerd/session/session.h"

/* @json is {"name", "max_size", "url", "options"}. Returns the new output's id, or fails. */
int snapshot_add_output(struct session *session, const json_t *json, const struct peer *owner);
/* By its name or its id. */
int snapshot_remove_output(struct session *session, const char *which);

/*
 * To the session's outputs, or to the "url" in @json; its "name" and "max_size" go before theirs.
 * Appends {"path", "events", "bytes"} to @taken for each.
 */
int snapshot_record(struct session *session, const json_t *json, const struct peer *peer,
		    json_t *taken);

void snapshots_describe(const struct session *session, json_t *status);
void snapshots_free(struct session *session);

#endif
