/* SPDX-License-Identifier: MIT */
/*
 * The sideband of a cgroup says nothing of a process until it is inside, nor that it has left. So
 * the sideband also gets the whole host's cgroup_attach_task, which this passes to the task table.
 * The target owns it.
 */
#ifndef WISP_CONSUMERD_CAPTURE_MOVES_H
#define WISP_CONSUMERD_CAPTURE_MOVES_H

#include "consumerd/capture/evlist.h"

struct cgroup_moves {
	struct evsel evsel;
	u32 hierarchy_at, pid_at, path_at, name_at; /* in the tracepoint's record */
};

/* Under READER_GUARD. If it cannot, it leaves a note in the session. */
void moves_watch(struct target *target);

#endif
