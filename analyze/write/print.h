/* SPDX-License-Identifier: MIT */
/*
 * An event as a line of text or of JSON. All that a class's lines share is written once, into a
 * stencil; printing copies its pieces and fills in the values.
 */
#ifndef WISP_ANALYZE_WRITE_PRINT_H
#define WISP_ANALYZE_WRITE_PRINT_H

#include "analyze/write/output.h"
#include "reader/filter.h"

struct printer {
	struct output_file *output;
	struct trace *trace;
	bool json;
	bool colour;

	/* The printer's own; start them zeroed. */
	VECTOR(struct line_template *) templates;
	bool names_hosts;
	u64 previous_time;
	u64 second;
	struct shown clock; /* `second` as HH:MM:SS. */
};

/* All that the trace has ready and @filter passes, unless the output fails. Returns how many. */
u64 print_events(struct printer *printer, struct event_filter *filter);
void printer_free(struct printer *printer);

#endif
