/* SPDX-License-Identifier: MIT */
/* What `wisp view --follow` and `wisp watch` share: how they learn that they should stop. */
#ifndef WISP_CTL_READ_FOLLOW_H
#define WISP_CTL_READ_FOLLOW_H

#include <signal.h>

#include "common/base/units.h"

/* The time between a live session's flushes. */
#define FOLLOW_MARGIN (20 * MILLISECOND)

/* The latest SIGINT, SIGTERM or SIGHUP, or 0. */
extern volatile sig_atomic_t stop_signal;

/* The first such signal sets `stop_signal`; a second of its kind ends the program. */
void catch_stop_signals(void);

/* Whether nobody reads standard output any more. */
bool stdout_is_closed(void);

#endif
