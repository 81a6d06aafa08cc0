/* SPDX-License-Identifier: MIT */
/* Connects to root's daemon if the user may, or else to the user's own, which it can start. */
#ifndef WISP_CTL_LIB_DIAL_H
#define WISP_CTL_LIB_DIAL_H

#include "core/port.h"

/* Returns a connected socket, or fails; with -ENOTCONN if there is no daemon. */
int dial(bool may_start);

#endif
