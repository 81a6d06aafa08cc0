/* SPDX-License-Identifier: MIT */
/* Where results go: text gathers in `text` and leaves in large writes. */
#ifndef WISP_ANALYZE_WRITE_OUTPUT_H
#define WISP_ANALYZE_WRITE_OUTPUT_H

#include "common/base/text.h"

#define OUTPUT_BATCH (60 << 10)

struct output_file {
	struct text text;
	const char *path; /* NULL for standard output */
	int fd;		  /* negative to keep it all in `text` */
	int error;	  /* the first; nothing is written after it */
	bool stale;	  /* the file still has what it held before */
};

/* NULL and "-" are standard output. A file keeps its content until there is new. */
int output_open(struct output_file *output, const char *path);
void output_flush(struct output_file *output);
/* Flushes and frees. Fails if any write did. */
int output_close(struct output_file *output);

/* Call it between pieces, such as lines. */
static inline void output_flush_if_full(struct output_file *output)
{
	if (output->text.length >= OUTPUT_BATCH)
		output_flush(output);
}

#endif
