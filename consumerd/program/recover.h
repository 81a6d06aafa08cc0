/* SPDX-License-Identifier: MIT */
/*
 * Ring files outlive a daemon that is killed. A manifest beside them says what they are, so that
 * the next daemon can get their events out when asked to `recover`.
 */
#ifndef WISP_CONSUMERD_PROGRAM_RECOVER_H
#define WISP_CONSUMERD_PROGRAM_RECOVER_H

#include "consumerd/program/slot.h"

int manifest_write(const struct channel *channel, const struct wisp_channel *version);
void manifest_remove(u64 serial);

/* A program that was just joining a session as it ended leaves a ring file without a manifest. */
void remove_stray_rings(void);

#endif
