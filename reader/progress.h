/* SPDX-License-Identifier: MIT */
/* A progress bar on standard error, which appears only if reading takes long. */
#ifndef WISP_READER_PROGRESS_H
#define WISP_READER_PROGRESS_H

#include "core/port.h"

/* Zeroed, it never shows. */
struct progress_bar {
	u64 due;
	bool shown;
};

/* Does nothing unless standard error is a terminal. */
void progress_start(struct progress_bar *progress);
void progress_show(struct progress_bar *progress, u64 done, u64 total);
/* Takes the bar off the screen. */
void progress_end(struct progress_bar *progress);

#endif
