/* SPDX-License-Identifier: MIT */
/* How session commands say what they did: as a sentence, as JSON, or as LTTng's XML. */
#ifndef WISP_CTL_OUTCOME_H
#define WISP_CTL_OUTCOME_H

#include "common/model/message.h"
#include "ctl/command.h"

extern int want_quiet;
extern int want_xml;

/* With --json or --mi, prints @result, or for NULL a failure, and returns true. */
bool outcome_print(const json_t *result);
/* The same for the daemon's result in @message, if any, with the members in @keys added. */
bool outcome_print_with(struct message *message, const char *keys);

/* A line on standard output that is safe for a terminal. Only people get it. */
__printf(1, 2) void say(const char *format, ...);

/* On standard error: a session's losses, notes and rules that never matched. */
void outcome_warn(const struct session_spec *session);

/* "1,234 events, 0 lost, 20.5 KiB". The caller frees it. */
char *outcome_totals(const struct event_counts *counts);

#endif
