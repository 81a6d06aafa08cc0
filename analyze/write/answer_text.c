// SPDX-License-Identifier: MIT
/* The text style, for terminals. Rows are buffered in batches, to align their columns. */
#include "analyze/write/answer.h"
#include "common/base/error.h"
#include "common/base/units.h"

#define HELD_CELLS_MAX 4096
#define ALIGNED_WIDTH_MAX 60
#define LINES_MAX 16 /* of one cell */
#define BAR_WIDTH 40

/* A blank line sets each table and histogram apart from its neighbours. */
static struct text *start_block(struct answer *answer, bool apart)
{
	struct text *out = &answer->output->text;

	if (answer->spaced || (apart && answer->blocks))
		text_add_string(out, "\n");
	answer->blocks++;
	answer->spaced = apart;
	return out;
}

static void text_remark(struct answer *answer, const char *sentence, bool warning)
{
	if (warning) {
		output_flush(answer->output);
		complain("warning: %s", sentence);
		return;
	}
	text_add_printable(start_block(answer, false), sentence, strlen(sentence));
	text_add_string(&answer->output->text, "\n");
}

static void text_fact(struct answer *answer, const struct cell *cell)
{
	if (!cell->heading)
		return;
	text_printf(start_block(answer, false), "%-12s ", cell->heading);
	cell_show(&answer->output->text, cell->kind, cell->value);
	text_add_string(&answer->output->text, "\n");
}

/* The width of the first line, in UTF-8 characters. */
static u32 width_of(const char *text)
{
	u32 width = 0;

	for (; *text && *text != '\n'; text++)
		width += (*text & 0xc0) != 0x80;
	return width;
}

static void write_lines(struct text *out, const char *lines, u32 indent)
{
	const char *end;

	for (int count = 0; (end = strchr(lines, '\n')) && count < LINES_MAX; count++) {
		text_printf(out, "%.*s\n%*s", (int)(end - lines), lines, indent, "");
		lines = end + 1;
	}
	text_add_string(out, end ? "... (--json has the rest)" : lines);
}

/* Writes one row, or the headings if @cells is NULL. */
static void write_row(struct answer *answer, char *const *cells)
{
	struct text *out = &answer->output->text;
	u32 indent = 0;

	for (u32 i = 0; i < answer->column_count; i++) {
		const struct text_column *column = &answer->columns[i];
		const char *cell = cells ? cells[i] : column->heading;
		u32 padding = column->width - min(column->width, width_of(cell));

		if (answer->table.flags & TABLE_SPARSE && !column->has_value)
			continue;
		text_printf(out, "%*s", column->is_text ? 0 : padding, "");
		write_lines(out, cell, indent);
		text_printf(out, "%*s  ", column->is_text ? padding : 0, "");
		indent += column->width + 2;
	}
	while (out->length && out->bytes[out->length - 1] == ' ')
		out->length--;
	text_add_string(out, "\n");
}

static void text_flush_rows(struct answer *answer)
{
	if (answer->held.count && !answer->headed) {
		text_add_printable(start_block(answer, true), answer->table.title,
				   strlen(answer->table.title));
		text_add_string(&answer->output->text, "\n");
		write_row(answer, NULL);
		answer->headed = true;
	}
	for (size_t at = 0; at < answer->held.count; at += answer->column_count)
		write_row(answer, answer->held.items + at);
	vector_for_each(cell, &answer->held)
		free(*cell);
	answer->held.count = 0;
}

static void text_row(struct answer *answer, const struct cell *row)
{
	struct text_column *column = answer->columns;

	if (!answer->table.title)
		return;
	cells_for_each(cell, row) {
		struct text shown = {};

		if (!cell->heading)
			continue;
		text_add_string(&shown, "");
		cell_show(&shown, cell->kind, cell->value);
		*vector_add(&answer->held) = shown.bytes;
		if (!column->heading)
			*column = (struct text_column){ cell->heading, width_of(cell->heading),
							cell_is_text(cell->kind) };
		column->width = max(column->width, min(width_of(shown.bytes), ALIGNED_WIDTH_MAX));
		column->has_value |= !cell_is_unknown(cell->kind, cell->value);
		column++;
	}
	answer->column_count = column - answer->columns;
	if (answer->held.count >= HELD_CELLS_MAX)
		text_flush_rows(answer);
}

static void text_end_table(struct answer *answer, u64 left_out)
{
	text_flush_rows(answer);
	if (left_out && answer->headed)
		text_printf(&answer->output->text, "... and %s more; --top 0 shows all\n",
			    show_count(left_out).text);
}

static void text_histogram(struct answer *answer, const struct cell *label,
			   const struct histogram *histogram)
{
	struct text *out = &answer->output->text;
	struct bar bars[HISTOGRAM_BARS];
	size_t count = histogram_bars(histogram, bars);

	if (!count)
		return;
	text_add_printable(start_block(answer, true), label->heading, strlen(label->heading));
	text_add_string(out, "\n");
	histogram_describe(out, label->kind, histogram);
	for (const struct bar *bar = bars; bar < bars + count; bar++) {
		autotext struct text from = {}, to = {};

		number_show(&from, label->kind, bar->from);
		number_show(&to, label->kind, bar->below);
		text_printf(out, "\n%12s .. %-12s %12s |", from.bytes, to.bytes,
			    show_count(bar->count).text);
		for (int i = 0; i < bar->height * BAR_WIDTH; i++)
			text_add_string(out, "#");
	}
	text_add_string(out, "\n");
}

const struct answer_style text_style = {
	.remark = text_remark,
	.fact = text_fact,
	.row = text_row,
	.flush_rows = text_flush_rows,
	.end_table = text_end_table,
	.histogram = text_histogram,
};
