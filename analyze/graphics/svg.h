/* SPDX-License-Identifier: MIT */
/* Draws flame graphs and heat maps as <svg> elements, for SVG files and for the HTML page. */
#ifndef WISP_ANALYZE_GRAPHICS_SVG_H
#define WISP_ANALYZE_GRAPHICS_SVG_H

#include "analyze/stats/flame.h"
#include "analyze/stats/latencies.h"
#include "common/base/text.h"

/* Call flame_settle() first. With @alone, the script for zooming and searching is included. */
void flame_draw(struct text *out, const struct flame *flame, bool alone);
void heat_map_draw(struct text *out, const char *title, const struct heat_map *map);

/* Opens an <svg> with a background and a title. @width is an SVG length, such as "100%". */
void svg_begin(struct text *out, const char *class, const char *width, u32 height,
	       const char *title);

/* The scripts and style sheet of this folder, which assets.c embeds. */
extern const char flame_script[], timeline_script[], page_style[];

#endif
