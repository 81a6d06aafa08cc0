/* SPDX-License-Identifier: MIT */
/*
 * libwisp looks at its cgroup when the rules change. So when a running program is moved into the
 * cgroup of `wisp record`, or out of it, this publishes them again. It marks a gap if a
 * program of that name has taken itself for an outsider at a probe. The program source owns one
 * watch for each such channel.
 */
#ifndef WISP_CONSUMERD_SOURCE_PROGRAM_MOVERS_H
#define WISP_CONSUMERD_SOURCE_PROGRAM_MOVERS_H

#include "consumerd/source/program/slot.h"

/* NULL where perf is forbidden. */
struct mover_watch *movers_start(struct slot *slot);
/* First deals with the moves so far. It takes NULL. */
void movers_stop(struct mover_watch *watch);

#endif
