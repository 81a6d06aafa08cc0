/* SPDX-License-Identifier: MIT */
/*
 * A sliding mmap() window on a stream file, so that memory does not grow with the trace. It keeps
 * no descriptor, since a trace may have more files than a process may open. Zeroed is closed.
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
 * Returns the @size bytes at @offset, which must be in the file, followed by EVENT_SLACK readable
 * bytes. They are valid until the next call. On failure, returns NULL and sets the message.
 */
const u8 *window_view(struct window *window, const struct stream_file *file, u64 offset, u64 size);
void window_close(struct window *window);

/* Walks the folders, to find new files and where known ones have moved. In scan.c. */
int trace_search(struct trace *trace);

/* Punches out the file's data before @offset, once enough has been read. */
void stream_file_consume(struct stream_file *file, u64 offset);

/* Whether a file was truncated under a window, which then reads zeros. Clears the flag. */
bool window_was_cut(void);

#endif
