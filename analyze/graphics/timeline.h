/* SPDX-License-Identifier: MIT */
/*
 * The HTML page's timeline: what each CPU ran, each thread's states, calls and events, and the main
 * counters. The number of slices is bounded. Beyond that, neighbours that fit within a resolution
 * are merged, and the resolution doubles as needed.
 */
#ifndef WISP_ANALYZE_GRAPHICS_TIMELINE_H
#define WISP_ANALYZE_GRAPHICS_TIMELINE_H

#include "analyze/model/analysis.h"
#include "analyze/write/output.h"

/* Before the first event. The analysis owns it. */
struct timeline *timeline_new(struct analysis *analysis);
/* Writes the page's section, with its data and script. */
void timeline_write(struct timeline *timeline, struct output_file *output);

#endif
