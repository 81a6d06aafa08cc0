/* SPDX-License-Identifier: MIT */
/* `wisp record --snapshot`: a flight recorder, and the triggers that take its snapshots. */
#ifndef WISP_CTL_RECORD_FLIGHT_H
#define WISP_CTL_RECORD_FLIGHT_H

#include "common/model/message.h"
#include "ctl/command.h"

extern const struct poptOption flight_options[];

bool flight_wanted(void);

/* Fails for a condition that cannot be read. */
int flight_check(void);

/* The three do nothing for any other recording. */
int flight_arm(const char *session);
/* Takes the one snapshot of a recorder that has no condition. */
int flight_land(const char *session);
/* Lists the snapshots of the destroyed @session. Returns the last, or NULL. */
const char *flight_summarise(const struct message *session);

#endif
