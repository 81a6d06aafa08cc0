/* SPDX-License-Identifier: MIT */
/* While a request waits: detects a daemon that is stuck rather than busy, and tells the user. */
#ifndef WISP_CTL_STALL_H
#define WISP_CTL_STALL_H

#include <wisp/ctl.h>

/* For ctl_on_waiting(). Once it has spoken, a signal that the command holds back can end it. */
void stall_watch(struct wisp_ctl *ctl, int seconds);

/* After each request. */
void stall_end(void);

#endif
