/* SPDX-License-Identifier: MIT */
/* Where a trace is to go, from what the user typed. */
#ifndef WISP_CTL_DESTINATION_H
#define WISP_CTL_DESTINATION_H

#include "common/model/session.h"
#include "ctl/command.h"

#define SPOOL_HOME ".wisp/spool" /* for home_path() */

/* Flags that shape an output. Commands that name one include this table. */
extern const struct poptOption destination_options[];

/*
 * Sets the URL and options of @output, for a folder or URL or, for NULL, a new folder named after
 * @session. A collector is asked at once whether it lets us in.
 */
int destination_parse(const char *typed, const char *session, struct output_spec *output);

/* NAME-YYYYMMDD-HHMMSS. The caller frees it. */
char *name_with_date(const char *name);

#endif
