/* SPDX-License-Identifier: MIT */
/*
 * A member of `tracing` gets a probe's values only from a process that the member could debug. The
 * BPF program decides at each hit, since a process can change its user or exec at any time.
 */
#ifndef WISP_CONSUMERD_UPROBE_RIGHTS_H
#define WISP_CONSUMERD_UPROBE_RIGHTS_H

#include <sys/types.h>

#include "consumerd/uprobe/hit.h"

/* If it fails, @rights withhold the values of every process. */
int rights_confine(struct hit_rights *rights, uid_t member);

#endif
