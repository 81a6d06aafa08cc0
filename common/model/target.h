/* SPDX-License-Identifier: MIT */
/* Which processes `wisp record` asks for. Its session owns it. */
#ifndef WISP_COMMON_MODEL_TARGET_H
#define WISP_COMMON_MODEL_TARGET_H

#include <sys/types.h>

#include "core/port.h"

/* All zero for the whole host. */
struct target_spec {
	pid_t pid;     /* this process and its descendants */
	bool launched; /* it is waiting, and will exec `program` once the session has started */
	char *program;
	u64 scope;	  /* what it and its descendants have in WISP_SCOPE */
	bool has_helpers; /* they are to be preloaded */

	char *cgroup;  /* or else whatever is in this one or under it, for as long as it is */
	u64 cgroup_id; /* or 0. It shows whether the path means the same to the daemon. */
};

static inline bool target_is_host(const struct target_spec *target)
{
	return !target->pid && !target->cgroup;
}

#endif
