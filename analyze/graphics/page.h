/* SPDX-License-Identifier: MIT */
/*
 * One offline HTML page, from one pass:
 * findings, the timeline, and every report that has events.
 */
#ifndef WISP_ANALYZE_GRAPHICS_PAGE_H
#define WISP_ANALYZE_GRAPHICS_PAGE_H

#include "analyze/report.h"

#define PAGE_ROWS 200 /* of each table */

/* Runs the analysis. @first is the report that was asked for; its answer is redirected. */
void page_write(struct report_run *first, struct output_file *output);

#endif
