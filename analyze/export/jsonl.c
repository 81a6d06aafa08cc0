// SPDX-License-Identifier: MIT
/* Exports JSON Lines, the same as `wisp view --json`. */
#include "analyze/export.h"
#include "analyze/write/print.h"

static void write_lines(struct trace *trace, const struct scope *scope, struct output_file *output)
{
	struct printer printer = { output, trace, .json = true };

	print_events(&printer, scope->filter);
	printer_free(&printer);
}

TABLE_ROW(format, jsonl) = {
	.name = "jsonl",
	.extension = ".jsonl",
	.summary = "a line of JSON for each event",
	.seeks = true,
	.write = write_lines,
};
