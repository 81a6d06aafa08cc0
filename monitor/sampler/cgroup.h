/* SPDX-License-Identifier: MIT */
/* Which control groups a process is in. */
#ifndef WISP_MONITOR_SAMPLER_CGROUP_H
#define WISP_MONITOR_SAMPLER_CGROUP_H

#include "core/port.h"

/*
 * Whether @membership, the text of /proc/PID/cgroup, puts the process in or under @path, in the
 * hierarchy that has @controller.
 */
bool cgroup_holds(const char *membership, const char *controller, const char *path);

#endif
