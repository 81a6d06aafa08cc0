/* SPDX-License-Identifier: MIT */
/* A flight recorder's outputs, and the snapshots of its rings that go there. */
#ifndef WISP_CONSUMERD_SESSION_SNAPSHOT_H
#define WISP_CONSUMERD_SESSION_SNAPSHOT_H

#include "common/model/message.h"
#include "consumerd/session/session.h"

/* Returns the new output's id, or fails. */
int snapshot_add_output(struct session *session, const struct output_spec *spec,
			const struct peer *owner);
/* By its name or its id. */
int snapshot_remove_output(struct session *session, const char *which);

/*
 * To the session's outputs, or to the URL in @spec, whose name and size limit override theirs.
 * Appends each snapshot to @taken.
 */
int snapshot_record(struct session *session, const struct output_spec *spec,
		    const struct peer *peer, stored_trace_list *taken);

void snapshots_describe(const struct session *session, struct session_spec *status);
void snapshots_free(struct session *session);

#endif
