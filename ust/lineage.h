/* SPDX-License-Identifier: MIT */
/*
 * Whether this process belongs to the family that `wisp record -p` attached to. The daemon
 * publishes who was in it then. A later descendant finds one of those among its ancestors, or
 * inherits the answer through fork, so it records from its first event with no word from the
 * daemon.
 */
#ifndef WISP_UST_LINEAGE_H
#define WISP_UST_LINEAGE_H

#include "core/shm.h"

/* @channel is what the daemon has published in @slot. True if that is for no family. */
bool lineage_admits(u32 slot, const struct wisp_shm_channel *channel);

#endif
