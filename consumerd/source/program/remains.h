/* SPDX-License-Identifier: MIT */
/* Programs' ring files outlive a daemon that is killed. This keeps them fit for recovery. */
#ifndef WISP_CONSUMERD_SOURCE_PROGRAM_REMAINS_H
#define WISP_CONSUMERD_SOURCE_PROGRAM_REMAINS_H

#include "consumerd/source/program/slot.h"

/* Writes the manifest that says what the slot's current ring files are. */
int remains_describe(const struct slot *slot);

/* Puts in the manifests what will not last: losses outside the rings, and how far spools go. */
void remains_preserve(void);

/* A program that was just joining a session as it ended leaves a ring file without a manifest. */
void remains_remove_strays(void);

#endif
