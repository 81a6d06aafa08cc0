// SPDX-License-Identifier: MIT
/* The HTML style: an answer as a section of the page. Remarks are also listed at the top. */
#include "analyze/graphics/svg.h"
#include "analyze/write/answer.h"
#include "analyze/write/quote.h"
#include "common/base/units.h"

static void add_element(struct text *out, const char *open, const char *text, const char *close)
{
	text_add_string(out, open);
	quote_markup(out, span_of(text));
	text_add_string(out, close);
}

/* A cell of several lines shows its first, and the rest on a click. */
static void add_cell(struct text *out, const struct cell *cell)
{
	autotext struct text shown = {};
	char *rest;
	bool folded;

	text_add_string(&shown, "");
	cell_show(&shown, cell->kind, cell->value);
	rest = shown.bytes;
	folded = strchr(rest, '\n');
	add_element(out, folded ? "<details><summary>" : "", strsep(&rest, "\n"),
		    folded ? "</summary>" : "");
	while (rest)
		add_element(out, "", strsep(&rest, "\n"), "<br>");
	text_add_string(out, folded ? "</details>" : "");
}

static void html_begin(struct answer *answer, const char *name, const char *title)
{
	answer->name = name;
	text_printf(&answer->output->text, "<section id=\"%s\"><h2>%s <small>%s</small></h2>\n",
		    name, name, title);
}

static void html_end(struct answer *answer)
{
	text_add_string(&answer->output->text, "</section>\n");
}

static void html_remark(struct answer *answer, const char *sentence, bool warning)
{
	add_element(&answer->output->text, warning ? "<p class=\"warning\">" : "<p>", sentence,
		    "</p>\n");
	text_printf(answer->findings, "<li><a href=\"#%s\">%s</a>: ", answer->name, answer->name);
	add_element(answer->findings, "", sentence, "</li>\n");
}

static void html_fact(struct answer *answer, const struct cell *cell)
{
	if (!cell->heading)
		return;
	add_element(&answer->output->text, "<dl><dt>", cell->heading, "</dt><dd>");
	add_cell(&answer->output->text, cell);
	text_add_string(&answer->output->text, "</dd></dl>\n");
}

static void html_row(struct answer *answer, const struct cell *row)
{
	struct text *out = &answer->output->text;

	if (!answer->table.title)
		return;
	if (!answer->headed) {
		add_element(out, "<h3>", answer->table.title,
			    "</h3>\n<div class=\"rows\"><table><tr>");
		cells_for_each(cell, row)
			if (cell->heading)
				add_element(out,
					    cell_is_text(cell->kind) ? "<th class=\"text\">" :
								       "<th>",
					    cell->heading, "</th>");
		answer->headed = true;
	}
	text_add_string(out, "\n<tr>");
	cells_for_each(cell, row) {
		if (!cell->heading)
			continue;
		text_add_string(out, cell_is_text(cell->kind) ? "<td class=\"text\">" : "<td>");
		add_cell(out, cell);
	}
}

static void html_end_table(struct answer *answer, u64 left_out)
{
	if (!answer->headed)
		return;
	text_add_string(&answer->output->text, "</table></div>\n");
	if (!left_out)
		return;
	text_printf(&answer->output->text, "<p class=\"note\">%s %s rows are in <code>",
		    show_count(left_out).text,
		    answer->table.flags & TABLE_WEIGHTED ? "lesser" : "more");
	add_element(&answer->output->text, "", answer->command, " --top 0</code>.</p>\n");
}

static void html_histogram(struct answer *answer, const struct cell *label,
			   const struct histogram *histogram)
{
	struct text *out = &answer->output->text;
	struct bar bars[HISTOGRAM_BARS];
	size_t count = histogram_bars(histogram, bars);

	if (!count)
		return;
	add_element(out, "<h3>", label->heading, "</h3>\n");
	text_add_string(out, "<p class=\"note\">");
	histogram_describe(out, label->kind, histogram);
	text_add_string(out, "</p><table>");
	for (const struct bar *bar = bars; bar < bars + count; bar++) {
		text_add_string(out, "<tr><td>");
		number_show(out, label->kind, bar->from);
		text_add_string(out, " to ");
		number_show(out, label->kind, bar->below);
		text_printf(out, "<td>%s<td class=\"bar\"><div style=\"width:%.1f%%\"></div>\n",
			    show_count(bar->count).text, 100 * bar->height);
	}
	text_add_string(out, "</table>\n");
}

static void html_flame(struct answer *answer, struct flame *flame)
{
	if (flame->root.children.count)
		flame_draw(&answer->output->text, flame, false);
}

static void html_heat_map(struct answer *answer, const char *title, const struct heat_map *map)
{
	if (map->columns)
		heat_map_draw(&answer->output->text, title, map);
}

const struct answer_style html_style = {
	.begin = html_begin,
	.end = html_end,
	.remark = html_remark,
	.fact = html_fact,
	.row = html_row,
	.end_table = html_end_table,
	.histogram = html_histogram,
	.flame = html_flame,
	.heat_map = html_heat_map,
};
