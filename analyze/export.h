/* SPDX-License-Identifier: MIT */
/* The formats of `wisp export`. Each is one file in export/ with one TABLE_ROW(format, ...). */
#ifndef WISP_ANALYZE_EXPORT_H
#define WISP_ANALYZE_EXPORT_H

#include "analyze/model/analysis.h"
#include "analyze/write/output.h"
#include "common/base/table.h"

struct format {
	const char *name;
	const char *extension; /* of an output file that selects this format, or NULL */
	const char *summary;
	bool seeks; /* it needs no event from outside the scope */

	/* Set one of these. write_folder() converts the whole trace, unfiltered. */
	void (*write)(struct trace *trace, const struct scope *scope, struct output_file *output);
	int (*write_folder)(struct trace *trace, const char *path);
};

TABLE_DECLARE(format);

#endif
