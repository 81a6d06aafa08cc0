// SPDX-License-Identifier: MIT
#include "reader/progress.h"

#include <unistd.h>

#include "common/base/memory.h"
#include "common/base/units.h"

#define FIRST_DELAY (400 * MILLISECOND)
#define REDRAW_DELAY (100 * MILLISECOND)

struct progress {
	const char *doing;
	u64 due;
	bool shown;
};

struct progress *progress_new(const char *doing)
{
	struct progress progress = { doing, now_ns(CLOCK_MONOTONIC) + FIRST_DELAY };

	return isatty(STDERR_FILENO) ? copy_of(&progress, sizeof(progress)) : NULL;
}

void progress_show(struct progress *progress, u64 done, u64 total)
{
	static const char bar[] = "##############################";
	int width = sizeof(bar) - 1;
	double share = done < total ? (double)done / total : 1;

	if (!progress || now_ns(CLOCK_MONOTONIC) < progress->due)
		return;
	fprintf(stderr, "\r%s [%-*.*s] %3.0f%% of %s", progress->doing, width, (int)(share * width),
		bar, 100 * share, show_size(total).text);
	progress->due = now_ns(CLOCK_MONOTONIC) + REDRAW_DELAY;
	progress->shown = true;
}

void progress_end(struct progress *progress)
{
	if (!progress || !progress->shown)
		return;
	fputs("\r\033[K", stderr);
	progress->shown = false;
}
