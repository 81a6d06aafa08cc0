/* SPDX-License-Identifier: MIT */
/* Tells a daemon that is stuck from one that is busy, and names it to the user who waits for it. */
#ifndef WISP_CTL_STALL_H
#define WISP_CTL_STALL_H

#include <wisp/ctl.h>

/* For ctl_on_waiting(). Once it has spoken, a signal that the command holds back can end it. */
void stall_watch(struct wisp_ctl *ctl, int seconds);

/* After each request. */
void stall_end(void);

#endif
