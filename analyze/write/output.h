/* SPDX-License-Identifier: MIT */
/* A buffered output file or standard output. Callers append to `text`, which it owns. */
#ifndef WISP_ANALYZE_WRITE_OUTPUT_H
#define WISP_ANALYZE_WRITE_OUTPUT_H

#include "common/base/text.h"

#define OUTPUT_BATCH (60 << 10)

struct output_file {
	struct text text;
	const char *path; /* NULL for standard output */
	int fd;		  /* negative to keep it all in `text` */
	int error;	  /* the first errno; nothing is written after it */
	bool stale;	  /* the file's old content has not been truncated yet */
};

/* NULL and "-" mean standard output. A file is truncated only at the first write or on close. */
int output_open(struct output_file *output, const char *path);
void output_flush(struct output_file *output);
/* Flushes and frees. Fails if any write did. */
int output_close(struct output_file *output);

/* Call this between lines or other pieces of output. */
static inline void output_flush_if_full(struct output_file *output)
{
	if (output->text.length >= OUTPUT_BATCH)
		output_flush(output);
}

#endif
