/* SPDX-License-Identifier: MIT */
/* Finds the right daemon, or starts one. */
#ifndef WISP_CTL_LIB_DIAL_H
#define WISP_CTL_LIB_DIAL_H

#include "core/port.h"

/* Returns a connected socket, or fails; with -ENOTCONN if there is no daemon. */
int dial(bool may_start);

#endif
