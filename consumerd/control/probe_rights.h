/* SPDX-License-Identifier: MIT */
/*
 * A kprobe or uprobe reads files and memory with the rights of its session's owner. So no other
 * member of `tracing` may add one to the session, or have what it has read.
 */
#ifndef WISP_CONSUMERD_CONTROL_PROBE_RIGHTS_H
#define WISP_CONSUMERD_CONTROL_PROBE_RIGHTS_H

#include "consumerd/session/session.h"

/* @holder is a request's object that may have "rules". */
int probe_rights_to_add(const struct session *session, const struct peer *peer,
			const json_t *holder);

/* Fails if the session's events may not go to an output that @reader has named. */
int probe_rights_to_read(const struct session *session, const struct peer *reader);

#endif
