// SPDX-License-Identifier: MIT
/* Passes a report's output to its style, limits the rows of tables, and formats cells. */
#include "analyze/write/answer.h"

#include "analyze/stats/flame.h"
#include "common/base/heap.h"
#include "common/base/order.h"
#include "common/base/units.h"

/* LIST_MARK ends each item of a list. In an item, LIST_ESCAPE and a digit encode these two. */
#define LIST_MARK '\xff'
#define LIST_ESCAPE '\xfe'

#define style_call(answer, what, ...)                                 \
	do {                                                          \
		if ((answer)->style->what)                            \
			(answer)->style->what(answer, ##__VA_ARGS__); \
	} while (0)

/* A copy of a row, text included. */
struct weighted_row {
	u64 position; /* first, for compare_u64() */
	u64 weight;
	struct cell *cells;
};

static u64 row_limit(const struct answer *answer)
{
	return (answer->table.flags & TABLE_RANKED ? answer->top : answer->row_limit) ?: ~0ULL;
}

static bool is_lighter(struct weighted_row a, struct weighted_row b)
{
	return a.weight != b.weight ? a.weight < b.weight : a.position > b.position;
}

static void row_free(struct cell *row)
{
	cells_for_each(cell, row)
		if (cell_is_text(cell->kind))
			free((char *)cell->value.text);
	free(row);
}

static void keep_if_heavy(struct answer *answer, u64 weight, const struct cell *row)
{
	struct weighted_row kept = { answer->rows, weight };

	if (answer->heaviest.count == answer->row_limit) {
		if (weight <= answer->heaviest.items->weight)
			return;
		row_free(answer->heaviest.items->cells);
		heap_pop(&answer->heaviest, is_lighter);
	}
	kept.cells = zalloc((CELLS_MAX + 1) * sizeof(*row));
	cells_for_each(cell, row) {
		kept.cells[cell - row] = *cell;
		if (cell_is_text(cell->kind))
			kept.cells[cell - row].value.text = string_copy(cell->value.text);
	}
	heap_push(&answer->heaviest, kept, is_lighter);
}

static void end_table(struct answer *answer)
{
	vector_sort(&answer->heaviest, compare_u64);
	vector_for_each(row, &answer->heaviest) {
		answer->style->row(answer, row->cells);
		row_free(row->cells);
	}
	answer->heaviest.count = 0;
	if (answer->table.key)
		style_call(answer, end_table, answer->rows - min(answer->rows, row_limit(answer)));
	answer->table.key = NULL;
}

void answer_begin(struct answer *answer, const char *name, const char *title)
{
	style_call(answer, begin, name, title);
}

void answer_end(struct answer *answer)
{
	end_table(answer);
	style_call(answer, end);
	vector_for_each(held, &answer->held)
		free(*held);
	free(steal(answer->held.items));
	free(steal(answer->heaviest.items));
	answer->held.count = 0;
	answer->spaced = true;
}

void answer_remark(struct answer *answer, bool warning, const char *format, ...)
{
	autotext struct text sentence = {};
	va_list arguments;

	end_table(answer);
	va_start(arguments, format);
	text_vprintf(&sentence, format, arguments);
	va_end(arguments);
	style_call(answer, remark, text_string(&sentence), warning);
}

void answer_fact(struct answer *answer, struct cell cell)
{
	end_table(answer);
	style_call(answer, fact, &cell);
}

void answer_table(struct answer *answer, const char *key, const char *title, enum table_flags flags)
{
	end_table(answer);
	answer->table = (struct table){ key, title, flags };
	answer->rows = 0;
	answer->headed = false;
	memset(answer->columns, 0, sizeof(answer->columns));
}

bool answer_wants_row(const struct answer *answer)
{
	return answer->style->row && answer->table.key && answer->rows < row_limit(answer);
}

void answer_add_row(struct answer *answer, u64 weight, const struct cell *row)
{
	if (answer->row_limit && answer->table.flags & TABLE_WEIGHTED && answer->table.key)
		keep_if_heavy(answer, weight, row);
	else if (answer_wants_row(answer))
		answer->style->row(answer, row);
	answer->rows++;
	output_flush_if_full(answer->output);
}

void answer_flush(struct answer *answer)
{
	if (answer->table.key)
		style_call(answer, flush_rows);
	output_flush(answer->output);
}

void answer_histogram(struct answer *answer, const char *key, const char *title,
		      enum cell_kind kind, const struct histogram *histogram)
{
	if (key)
		end_table(answer);
	style_call(answer, histogram, &CELL(key, title, kind, 0), histogram);
	answer->rows++;
}

void answer_flame(struct answer *answer, struct flame *flame)
{
	end_table(answer);
	if (answer->style->flame)
		flame_settle(flame);
	style_call(answer, flame, flame);
}

void answer_heat_map(struct answer *answer, const char *title, const struct heat_map *map)
{
	end_table(answer);
	style_call(answer, heat_map, title, map);
}

void list_cell_add(struct text *list, struct span item)
{
	char *out = text_reserve(list, 2 * item.size + 1), *start = out;

	for (const char *at = item.bytes; at < item.bytes + item.size; at++) {
		if (*at != LIST_MARK && *at != LIST_ESCAPE) {
			*out++ = *at;
			continue;
		}
		*out++ = LIST_ESCAPE;
		*out++ = '0' + (*at == LIST_MARK);
	}
	*out++ = LIST_MARK;
	*out = '\0';
	list->length += out - start;
}

bool list_cell_next(const char **list, struct text *item)
{
	const char *end = strchr(*list, LIST_MARK);
	char *out;

	if (!end)
		return false;
	item->length = 0;
	out = text_reserve(item, end - *list);
	for (const char *at = *list; at < end; at++)
		out[item->length++] = *at != LIST_ESCAPE ? *at :
				      *++at == '1'	 ? LIST_MARK :
							   LIST_ESCAPE;
	out[item->length] = '\0';
	*list = end + 1;
	return true;
}

static void show_list(struct text *out, const char *list, enum cell_kind kind)
{
	const char *between = kind == CELL_LINES ? "\n" : kind == CELL_CHAIN ? " <- " : " ";
	autotext struct text item = {};

	while (list_cell_next(&list, &item)) {
		if (kind == CELL_WORDS)
			text_add_word(out, text_string(&item));
		else
			text_add_printable(out, item.bytes, item.length);
		text_add_string(out, *list ? between : "");
	}
}

void cell_show(struct text *out, enum cell_kind kind, union cell_value cell)
{
	static struct shown (*const shows[CELL_WORDS + 1])(u64) = {
		[CELL_COUNT] = show_count,
		[CELL_DURATION] = show_duration,
		[CELL_SIZE] = show_size,
	};

	if (cell_is_unknown(kind, cell))
		text_add_string(out, "-");
	else if (shows[kind])
		text_add_string(out, shows[kind](cell.number).text);
	else if (kind == CELL_TEXT)
		text_add_printable(out, cell.text, strlen(cell.text));
	else if (cell_is_text(kind))
		show_list(out, cell.text, kind);
	else if (kind == CELL_TIME)
		text_printf(out, "%s.%06llu", show_local_time("%T", cell.number).text,
			    cell.number % SECOND / MICROSECOND);
	else if (kind == CELL_PERCENT)
		text_printf(out, "%.1f%%", 100 * cell.real);
	else if (kind == CELL_REAL)
		text_printf(out, __builtin_fabs(cell.real) < 1e6 ? "%.6g" : "%.0f", cell.real);
	else
		text_printf(out, kind == CELL_INTEGER ? "%lld" : "0x%llx", cell.number);
}

void number_show(struct text *out, enum cell_kind kind, wide_number number)
{
	u64 magnitude = number < 0 ? -number : number;

	text_add_string(out, number < 0 ? "-" : "");
	text_add_string(out, (kind == CELL_DURATION ? show_duration : show_count)(magnitude).text);
}

void histogram_describe(struct text *out, enum cell_kind kind, const struct histogram *histogram)
{
	struct figure figures[HISTOGRAM_FIGURES];

	histogram_figures(histogram, figures);
	text_printf(out, "count %s", show_count(histogram_count(histogram)).text);
	for (int i = 0; i < HISTOGRAM_FIGURES; i++) {
		text_printf(out, ", %s ", figures[i].name);
		number_show(out, kind, figures[i].value);
	}
}
