/* SPDX-License-Identifier: MIT */
/* Flame graphs and heat maps as SVG elements, which stand alone as files or go inside the page. */
#ifndef WISP_ANALYZE_GRAPHICS_SVG_H
#define WISP_ANALYZE_GRAPHICS_SVG_H

#include "analyze/stats/flame.h"
#include "analyze/stats/latencies.h"
#include "common/base/text.h"

/* @flame is settled. One that stands @alone carries the script for zooming and searching. */
void flame_draw(struct text *out, const struct flame *flame, bool alone);
void heat_map_draw(struct text *out, const char *title, const struct heat_map *map);

/* Opens the element, with a background and a title. @width is as SVG spells it. */
void svg_begin(struct text *out, const char *class, const char *width, u32 height,
	       const char *title);

/* The files of this folder, built into the program. */
extern const char flame_script[], timeline_script[], page_style[];

#endif
