/* SPDX-License-Identifier: MIT */
/*
 * A sliding map of a stream file, so that memory does not grow with the trace. It keeps no
 * descriptor, since a trace may have more files than a process may open. Zeroed is closed.
 */
#ifndef WISP_READER_WINDOW_H
#define WISP_READER_WINDOW_H

#include "common/base/memory.h"

struct stream_file;
struct trace;

struct window {
	const struct stream_file *file;
	u8 *bytes;
	u64 offset;
	u64 size;
};

/*
 * The @size bytes at @offset, which must lie in the file, with EVENT_SLACK more behind them. They
 * last until the next call. NULL, with the error line set, if the file cannot be read.
 */
const u8 *window_view(struct window *window, const struct stream_file *file, u64 offset, u64 size);
void window_close(struct window *window);

/* Walks the folders, to find new files and where known ones have moved. In scan.c. */
int trace_search(struct trace *trace);

/* Frees the disk space before @offset, now and then. */
void stream_file_consume(struct stream_file *file, u64 offset);

/* Whether a file has shrunk under a window, which then reads as zeros. Asking clears it. */
bool window_was_cut(void);

#endif
