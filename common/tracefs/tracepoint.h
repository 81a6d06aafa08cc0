/* SPDX-License-Identifier: MIT */
/* Turns a tracepoint's `format` file into a kernel event, with LTTng's names and fields. */
#ifndef WISP_COMMON_TRACEFS_TRACEPOINT_H
#define WISP_COMMON_TRACEFS_TRACEPOINT_H

#include "common/tracefs/event.h"

/* Each of these takes the kernel's SYSTEM:EVENT as @name. The caller frees what this gives. */
char *tracepoint_recorded_name(const char *name);

/* Free @event whether or not this succeeds. */
int tracepoint_describe(int tracefs, const char *name, struct kernel_event *event);

#endif
