/* SPDX-License-Identifier: MIT */
/*
 * Writes a self-contained HTML page in one pass over the trace: the findings, the timeline, and
 * every report whose events the trace has.
 */
#ifndef WISP_ANALYZE_GRAPHICS_PAGE_H
#define WISP_ANALYZE_GRAPHICS_PAGE_H

#include "analyze/report.h"

#define PAGE_ROWS 200 /* of each table */

/* Runs the analysis. @first is the report that the user named; its answer goes to the page. */
void page_write(struct report_run *first, struct output_file *output);

#endif
