/* SPDX-License-Identifier: MIT */
/* The parser of /proc/PID/cgroup: which control groups a process is in. */
#ifndef WISP_COMMON_PROC_CGROUP_H
#define WISP_COMMON_PROC_CGROUP_H

#include "core/port.h"

/* Whether the group @inner is @outer or lies under it. */
bool cgroup_is_within(const char *inner, const char *outer);

/*
 * The group in which @membership, the text of /proc/PID/cgroup, puts the process, in the hierarchy
 * that has @controller. It may be NULL. The caller frees it.
 */
char *cgroup_of(const char *membership, const char *controller);

/* Whether @controller belongs to a hierarchy of version 1. */
bool cgroup_is_legacy(const char *membership, const char *controller);

/* Whether that group is @path or lies under it. */
bool cgroup_holds(const char *membership, const char *controller, const char *path);

#endif
