/* SPDX-License-Identifier: MIT */
/* Parses the times after --begin and --end: offsets, times of day, dates and epoch times. */
#ifndef WISP_CTL_READ_TRACE_TIME_H
#define WISP_CTL_READ_TRACE_TIME_H

#include "reader/trace.h"

/* Returns nanoseconds since 1970. */
int parse_trace_time(const char *text, struct trace *trace, u64 *time);

#endif
