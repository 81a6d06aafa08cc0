/* SPDX-License-Identifier: MIT */
/* `wisp monitor --list`: what each counter is called, and what it means. */
#ifndef WISP_CTL_MONITOR_LIST_H
#define WISP_CTL_MONITOR_LIST_H

#include "core/port.h"

int list_counters(u32 groups);

#endif
