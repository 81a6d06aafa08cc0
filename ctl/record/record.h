/* SPDX-License-Identifier: MIT */
/* `wisp record`, as `wisp watch` uses it. */
#ifndef WISP_CTL_RECORD_RECORD_H
#define WISP_CTL_RECORD_RECORD_H

#include "ctl/command.h"

/* Those that say what to record and how, but not --filter or where the trace goes. */
extern const struct poptOption record_options[];

/* Whether -p was given. */
bool record_has_process(void);

/*
 * Records into a @folder that will be deleted, and flushes it at every @period. With no command and
 * no -p, it takes the whole machine. Returns as a command does.
 */
int record_scratch(const char *folder, u64 period, const char **command);

#endif
