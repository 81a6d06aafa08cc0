/* SPDX-License-Identifier: MIT */
/* A bar on standard error, for work that turns out to be long. Every call accepts NULL. */
#ifndef WISP_READER_PROGRESS_H
#define WISP_READER_PROGRESS_H

#include "core/port.h"

/* NULL unless standard error is a terminal. The caller frees it. */
struct progress *progress_new(const char *doing);
void progress_show(struct progress *progress, u64 done, u64 total);
/* Takes the bar off the screen. */
void progress_end(struct progress *progress);

#endif
