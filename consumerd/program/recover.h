/* SPDX-License-Identifier: MIT */
/*
 * Ring files outlive a daemon that is killed. A manifest beside them says what they are, so that
 * the next daemon can get their events out when asked to `recover`.
 */
#ifndef WISP_CONSUMERD_PROGRAM_RECOVER_H
#define WISP_CONSUMERD_PROGRAM_RECOVER_H

#include "consumerd/program/slot.h"

/* A session's trace has a manifest too, whatever its sources, so that it can be repaired. */
void recovery_begin(const struct session *session);
void recovery_end(const struct session *session);

/* Tells the first user who comes that there is something to recover. */
void recovery_remind(void);

/* Moves the counts of losses outside the rings into the manifests, before slots are reused. */
void recovery_start_up(void);

int manifest_write(const struct slot *slot);
void manifest_remove(u64 serial);

/* A program that was just joining a session as it ended leaves a ring file without a manifest. */
void remove_stray_rings(void);

#endif
