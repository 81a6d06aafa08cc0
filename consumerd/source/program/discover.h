/* SPDX-License-Identifier: MIT */
/* Finds the ring files that programs create, through inotify, and adds them to their slots. */
#ifndef WISP_CONSUMERD_SOURCE_PROGRAM_DISCOVER_H
#define WISP_CONSUMERD_SOURCE_PROGRAM_DISCOVER_H

#include "consumerd/source/program/slot.h"

/* Adopts the existing files of @slot, or with NULL of every slot, and watches for new ones. */
void discover(struct slot *slot);

/* Removes the inotify watches if no slot needs them. Call it after freeing one. */
void discover_prune(void);

#endif
