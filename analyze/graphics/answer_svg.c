// SPDX-License-Identifier: MIT
/* The styles that write only a report's graph: as SVG, or as folded stacks for other tools. */
#include "analyze/graphics/svg.h"
#include "analyze/write/answer.h"
#include "analyze/write/quote.h"
#include "common/base/units.h"

void svg_begin(struct text *out, const char *class, const char *width, u32 height,
	       const char *title)
{
	text_printf(
		out,
		"<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"%s\" width=\"%s\" height=\"%u\" "
		"font-family=\"sans-serif\" font-size=\"12\">\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
		"<text x=\"6\" y=\"20\" font-size=\"15\" font-weight=\"bold\">",
		class, width, height);
	quote_markup(out, span_of(title));
	text_add_string(out, "</text>\n");
}

static void pass_warning(struct answer *answer, const char *sentence, bool warning)
{
	if (warning)
		text_style.remark(answer, sentence, true);
}

static void svg_flame(struct answer *answer, struct flame *flame)
{
	flame_draw(&answer->output->text, flame, true);
}

static void svg_heat_map(struct answer *answer, const char *title, const struct heat_map *map)
{
	heat_map_draw(&answer->output->text, title, map);
}

const struct answer_style svg_style = {
	.remark = pass_warning,
	.flame = svg_flame,
	.heat_map = svg_heat_map,
};

static void fold(struct output_file *output, const struct flame_node *node, struct text *path,
		 u64 unit)
{
	size_t length = path->length;
	u64 weight = (node->self + unit / 2) / unit;

	if (node->parent) {
		text_add_string(path, length ? ";" : "");
		text_add_printable(path, node->frame.name, strlen(node->frame.name));
		for (size_t i = length + !!length; i < path->length; i++)
			if (path->bytes[i] == ';')
				path->bytes[i] = ':';
	}
	if (weight)
		text_printf(&output->text, "%.*s %llu\n", path->length ? (int)path->length : -1,
			    path->length ? path->bytes : "[unknown]", weight);
	output_flush_if_full(output);
	vector_for_each(child, &node->children)
		fold(output, *child, path, unit);
	path->length = length;
}

static void folded_flame(struct answer *answer, struct flame *flame)
{
	autotext struct text path = {};

	fold(answer->output, &flame->root, &path, flame->unit == FLAME_TIME ? MICROSECOND : 1);
}

const struct answer_style folded_style = {
	.remark = pass_warning,
	.flame = folded_flame,
};
