/* SPDX-License-Identifier: MIT */
/* A format of `wisp export` is one file in export/ with one TABLE_ROW(format, ...). */
#ifndef WISP_ANALYZE_EXPORT_H
#define WISP_ANALYZE_EXPORT_H

#include "analyze/model/analysis.h"
#include "analyze/write/output.h"
#include "common/base/table.h"

struct format {
	const char *name;
	const char *extension; /* that implies it, or NULL */
	const char *summary;
	bool seeks; /* it needs no event from outside the scope */

	/* One of these. The second makes a folder from the whole trace, unfiltered. */
	void (*write)(struct trace *trace, const struct scope *scope, struct output_file *output);
	int (*write_folder)(struct trace *trace, const char *path);
};

TABLE_DECLARE(format);

#endif
