/* SPDX-License-Identifier: MIT */
/*
 * Prints events as lines of text or JSON. The fixed text of each event class is built once, as a
 * template. Printing an event copies the template's pieces and formats the values between them.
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

	/* Private; must start zeroed. */
	VECTOR(struct line_template *) templates;
	bool names_hosts;
	u64 previous_time;
	u64 second;
	struct shown clock; /* `second` as HH:MM:SS. */
};

/* Prints the ready events that pass @filter, until the output fails. Returns how many. */
u64 print_events(struct printer *printer, struct event_filter *filter);
void printer_free(struct printer *printer);

#endif
