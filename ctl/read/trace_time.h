/* SPDX-License-Identifier: MIT */
/* A moment in a trace, as people type it after --begin and --end. */
#ifndef WISP_CTL_READ_TRACE_TIME_H
#define WISP_CTL_READ_TRACE_TIME_H

#include "reader/trace.h"

/* Gives nanoseconds since 1970. */
int parse_trace_time(const char *text, struct trace *trace, u64 *time);

#endif
