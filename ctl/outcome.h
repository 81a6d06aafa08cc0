/* SPDX-License-Identifier: MIT */
/* How session commands say what they did: as a sentence, as JSON, or as LTTng's XML. */
#ifndef WISP_CTL_OUTCOME_H
#define WISP_CTL_OUTCOME_H

#include "ctl/command.h"

extern int want_quiet;
extern int want_xml;

/* Prints @result, or for NULL a failure, if a program is reading, and says whether one is. */
bool outcome_for_machines(const json_t *result);

/* A line on standard output that is safe for a terminal. Only people get it. */
__printf(1, 2) void say(const char *format, ...);

/* On standard error: a session's losses, notes and rules that never matched. */
void outcome_warn(const json_t *session);

/* "1,234 events, 0 lost, 20.5 KiB". The caller frees it. */
char *outcome_totals(const json_t *session);

#endif
