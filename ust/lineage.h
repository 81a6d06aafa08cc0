/* SPDX-License-Identifier: MIT */
/*
 * Whether this process descends from the one that `wisp record -p` attached to. The daemon
 * publishes that process's family at the time. A later descendant finds one of them among its
 * ancestors, or inherits the answer through fork, so it records from its first event without the
 * daemon's help. For `wisp record --cgroup`, it is whether the process is in that cgroup.
 */
#ifndef WISP_UST_LINEAGE_H
#define WISP_UST_LINEAGE_H

#include "core/shm.h"

/* @channel is what the daemon has published in @slot. True if it names no family or cgroup. */
bool lineage_admits(u32 slot, const struct wisp_shm_channel *channel);

/* A probe has been hit, and @slot's cgroup does not have this process, as far as it knows. */
void lineage_note_outsider(u32 slot);

#endif
