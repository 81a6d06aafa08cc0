// SPDX-License-Identifier: MIT
/* The JSON style: one line, streamed by hand, as jansson needs the whole document in memory. */
#include "analyze/write/answer.h"
#include "analyze/write/digits.h"
#include "analyze/write/quote.h"

static void write_lines(struct text *out, const char *lines)
{
	autotext struct text item = {};

	text_add_string(out, "[");
	while (list_cell_next(&lines, &item)) {
		quote_json(out, (struct span){ item.bytes, item.length });
		text_add_string(out, *lines ? "," : "");
	}
	text_add_string(out, "]");
}

static void write_cell(struct text *out, const struct cell *cell)
{
	if (cell_is_unknown(cell->kind, cell->value))
		text_add_string(out, "null");
	else if (cell->kind == CELL_TEXT)
		quote_json(out, span_of(cell->value.text));
	else if (cell_is_text(cell->kind))
		write_lines(out, cell->value.text);
	else if (cell->kind == CELL_PERCENT || cell->kind == CELL_REAL)
		text_add_real(out, cell->value.real, 64);
	else
		text_add_integer(out, cell->value.number, cell->kind == CELL_INTEGER);
}

static void write_key(struct text *out, const char *before, const char *key)
{
	text_add_string(out, before);
	quote_json(out, span_of(key));
	text_add_string(out, ":");
}

static void json_begin(struct answer *answer, const char *name, const char *title)
{
	text_printf(&answer->output->text, "{\"report\":\"%s\"", name);
}

static void json_remark(struct answer *answer, const char *sentence, bool warning)
{
	*vector_add(&answer->held) = string_printf("%c%s", warning ? 'w' : 'f', sentence);
}

static void write_remarks(struct answer *answer, const char *key)
{
	struct text *out = &answer->output->text;
	const char *comma = "";

	text_printf(out, ",\"%s\":[", key);
	vector_for_each(remark, &answer->held) {
		if (**remark != *key)
			continue;
		text_add_string(out, comma);
		quote_json(out, span_of(*remark + 1));
		comma = ",";
	}
	text_add_string(out, "]");
}

static void json_end(struct answer *answer)
{
	write_remarks(answer, "findings");
	write_remarks(answer, "warnings");
	text_add_string(&answer->output->text, "}\n");
}

static void json_fact(struct answer *answer, const struct cell *cell)
{
	if (!cell->key)
		return;
	write_key(&answer->output->text, ",", cell->key);
	write_cell(&answer->output->text, cell);
}

static void open_table(struct answer *answer)
{
	write_key(&answer->output->text, ",", answer->table.key);
	text_add_string(&answer->output->text, answer->table.flags & TABLE_AS_OBJECT ? "{" : "[");
}

static void json_row(struct answer *answer, const struct cell *row)
{
	struct text *out = &answer->output->text;
	const char *before = answer->rows ? ",{" : "{";

	if (!answer->rows)
		open_table(answer);
	if (answer->table.flags & TABLE_AS_OBJECT) {
		write_key(out, answer->rows ? "," : "", row[0].value.text);
		write_cell(out, &row[1]);
		return;
	}
	cells_for_each(cell, row) {
		if (!cell->key)
			continue;
		write_key(out, before, cell->key);
		write_cell(out, cell);
		before = ",";
	}
	text_add_string(out, "}");
}

static void json_end_table(struct answer *answer, u64 left_out)
{
	if (!answer->rows)
		open_table(answer);
	text_add_string(&answer->output->text, answer->table.flags & TABLE_AS_OBJECT ? "}" : "]");
}

static void write_number(struct text *out, wide_number number)
{
	text_printf(out, number < 0 ? "-%llu" : "%llu", (u64)(number < 0 ? -number : number));
}

static void json_histogram(struct answer *answer, const struct cell *label,
			   const struct histogram *histogram)
{
	const char *unit = label->kind == CELL_DURATION ? "_ns" : "";
	struct text *out = &answer->output->text;
	struct figure figures[HISTOGRAM_FIGURES];
	struct bar bars[HISTOGRAM_BARS];
	size_t count = histogram_bars(histogram, bars);

	histogram_figures(histogram, figures);
	if (label->key) {
		write_key(out, ",", label->key);
		text_add_string(out, "{");
	} else {
		if (!answer->rows)
			open_table(answer);
		write_key(out, answer->rows ? ",{" : "{", "title");
		quote_json(out, span_of(label->heading));
		text_add_string(out, ",");
	}
	text_printf(out, "\"count\":%llu,\"total%s\":", histogram_count(histogram), unit);
	write_number(out, histogram_total(histogram));
	for (int i = 0; i < HISTOGRAM_FIGURES; i++) {
		text_printf(out, ",\"%s%s\":", figures[i].name, unit);
		if (figures[i].known)
			write_number(out, figures[i].value);
		else
			text_add_string(out, "null");
	}
	text_add_string(out, ",\"buckets\":[");
	for (size_t i = 0; i < count; i++) {
		write_key(out, i ? ",{" : "{", "from");
		write_number(out, bars[i].from);
		write_key(out, ",", "below");
		write_number(out, bars[i].below);
		text_printf(out, ",\"count\":%llu}", bars[i].count);
	}
	text_add_string(out, "]}");
}

const struct answer_style json_style = {
	.begin = json_begin,
	.end = json_end,
	.remark = json_remark,
	.fact = json_fact,
	.row = json_row,
	.end_table = json_end_table,
	.histogram = json_histogram,
};
