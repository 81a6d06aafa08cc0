// SPDX-License-Identifier: MIT
#include "reader/progress.h"

#include <stdio.h>
#include <unistd.h>

#include "common/base/units.h"

#define FIRST_DELAY (400 * MILLISECOND)
#define REDRAW_DELAY (100 * MILLISECOND)

void progress_start(struct progress_bar *progress)
{
	progress->due = isatty(STDERR_FILENO) ? now_ns(CLOCK_MONOTONIC) + FIRST_DELAY : 0;
}

void progress_show(struct progress_bar *progress, u64 done, u64 total)
{
	static const char bar[] = "##############################";
	int width = sizeof(bar) - 1;
	double share = done < total ? (double)done / total : 1;

	if (!progress->due || now_ns(CLOCK_MONOTONIC) < progress->due)
		return;
	fprintf(stderr, "\rreading [%-*.*s] %3.0f%% of %s", width, (int)(share * width), bar,
		100 * share, show_size(total).text);
	progress->due = now_ns(CLOCK_MONOTONIC) + REDRAW_DELAY;
	progress->shown = true;
}

void progress_end(struct progress_bar *progress)
{
	if (!progress->shown)
		return;
	fputs("\r\033[K", stderr);
	progress->shown = false;
}
