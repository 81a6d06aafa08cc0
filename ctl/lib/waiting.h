/* SPDX-License-Identifier: MIT */
/* For the wisp command only: libwispctl.so does not export it. */
#ifndef WISP_CTL_LIB_WAITING_H
#define WISP_CTL_LIB_WAITING_H

#include <wisp/ctl.h>

/* Has @tick called once a second while a request is unanswered, with the seconds so far. */
void ctl_on_waiting(struct wisp_ctl *ctl, void (*tick)(struct wisp_ctl *ctl, int seconds));

#endif
