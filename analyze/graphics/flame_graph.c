// SPDX-License-Identifier: MIT
/* Draws a flame graph. Each frame is a nested <svg> sized in percent, which clips its label. */
#include "analyze/graphics/svg.h"
#include "analyze/write/quote.h"
#include "common/base/units.h"
#include "core/hash.h"

#define FRAME_HEIGHT 17
#define HEAD_HEIGHT 36
#define NARROWEST 0.0004 /* of the whole; narrower frames are left out, which bounds the file */
#define LEVELS_MAX 256

struct drawing {
	struct text *out;
	const struct flame *flame;
	u32 levels;
};

static bool is_drawn(const struct flame *flame, const struct flame_node *node)
{
	return node->total > NARROWEST * flame->root.total && node->depth < LEVELS_MAX;
}

static void add_colour(struct drawing *drawing, const struct flame_frame *frame)
{
	/* Hue, its spread, and saturation; for running and for waiting. */
	static const u8 shades[][2][3] = {
		[FRAME_THREAD] = { { 95, 30, 35 }, { 95, 30, 35 } },
		[FRAME_USER] = { { 4, 20, 85 }, { 205, 25, 75 } },
		[FRAME_KERNEL] = { { 34, 14, 90 }, { 170, 18, 50 } },
		[FRAME_NOTE] = { { 0, 1, 0 }, { 0, 1, 0 } },
	};
	const u8 *shade = shades[frame->kind][drawing->flame->waiting];
	u64 hash = wisp_hash(frame->name, strlen(frame->name));

	text_printf(drawing->out, "hsl(%llu,%u%%,%llu%%)", shade[0] + hash % shade[1], shade[2],
		    66 + (hash >> 32) % 12);
}

static void draw_node(struct drawing *drawing, const struct flame_node *node, u64 left)
{
	static struct shown (*const shows[])(u64) = { show_count, show_count, show_duration,
						      show_size };
	struct flame_frame frame =
		node->parent ? node->frame : (struct flame_frame){ "all", FRAME_NOTE };
	const struct flame *flame = drawing->flame;
	double percent = 100.0 / flame->root.total;
	struct text *out = drawing->out;

	if (!is_drawn(flame, node))
		return;
	text_printf(out, "<svg x=\"%.4f%%\" y=\"%u\" width=\"%.4f%%\" height=\"%u\"><title>",
		    left * percent,
		    HEAD_HEIGHT + (drawing->levels - 1 - node->depth) * FRAME_HEIGHT,
		    node->total * percent, FRAME_HEIGHT - 1);
	quote_markup(out, span_of(frame.name));
	text_printf(out,
		    " (%s%s, %.2f%%)</title><rect width=\"100%%\" height=\"100%%\" stroke=\"#fff\" "
		    "fill=\"",
		    shows[flame->unit](node->total).text,
		    flame->unit == FLAME_SAMPLES ? " samples" : "", node->total * percent);
	add_colour(drawing, &frame);
	text_printf(out, "\"/><text x=\"3\" y=\"12\"%s>",
		    node->total * percent < 1.5 ? " visibility=\"hidden\"" : "");
	quote_markup(out, span_of(frame.name));
	text_add_string(out, "</text></svg>\n");
	vector_for_each(child, &node->children) {
		draw_node(drawing, *child, left);
		left += (*child)->total;
	}
}

void flame_draw(struct text *out, const struct flame *flame, bool alone)
{
	struct drawing drawing = { out, flame, 1 };

	map_for_each(struct flame_node, node, &flame->nodes)
		if (is_drawn(flame, node))
			drawing.levels = max(drawing.levels, node->depth + 1);
	svg_begin(out, "flame", "100%", HEAD_HEIGHT + drawing.levels * FRAME_HEIGHT + 4,
		  flame->title);
	text_add_string(
		out,
		"<foreignObject x=\"40%\" y=\"4\" width=\"60%\" height=\"28\">"
		"<div xmlns=\"http://www.w3.org/1999/xhtml\" style=\"text-align:right;color:#222\">"
		"<output></output> <input type=\"search\" placeholder=\"Search\" "
		"aria-label=\"Search the frames\"/>"
		"</div></foreignObject>\n<g style=\"cursor:pointer\">\n");
	draw_node(&drawing, &flame->root, 0);
	text_add_string(out, flame->root.total ? "</g>\n" :
						 "</g><text x=\"6\" y=\"48\">No stacks.</text>\n");
	if (alone)
		text_printf(out, "<script><![CDATA[\n%s]]></script>\n", flame_script);
	text_add_string(out, "</svg>\n");
}
