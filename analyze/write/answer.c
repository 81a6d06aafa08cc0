// SPDX-License-Identifier: MIT
#include "analyze/write/answer.h"

#include "analyze/tally/flame.h"
#include "common/base/units.h"

#define style_call(answer, what, ...)                                 \
	do {                                                          \
		if ((answer)->style->what)                            \
			(answer)->style->what(answer, ##__VA_ARGS__); \
	} while (0)

static u64 row_limit(const struct answer *answer)
{
	return (answer->table->ranked ? answer->top : answer->row_limit) ?: ~0ULL;
}

static void end_table(struct answer *answer)
{
	if (answer->table)
		style_call(answer, end_table, answer->rows - min(answer->rows, row_limit(answer)));
	if (answer->list)
		style_call(answer, end_list);
	answer->table = NULL;
	answer->list = NULL;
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
	answer->held.count = 0;
	answer->spaced = true;
}

static void remark(struct answer *answer, bool warning, const char *format, va_list arguments)
{
	autotext struct text sentence = {};

	end_table(answer);
	text_vprintf(&sentence, format, arguments);
	style_call(answer, remark, text_string(&sentence), warning);
}

void answer_finding(struct answer *answer, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	remark(answer, false, format, arguments);
	va_end(arguments);
}

void answer_warning(struct answer *answer, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	remark(answer, true, format, arguments);
	va_end(arguments);
}

void answer_fact(struct answer *answer, const char *key, const char *heading, enum cell_kind kind,
		 union cell cell)
{
	end_table(answer);
	style_call(answer, fact, &(struct column){ key, heading, kind }, cell);
}

void answer_table(struct answer *answer, const struct table *table)
{
	end_table(answer);
	answer->table = table;
	answer->rows = 0;
	answer->headed = false;
	answer->known_columns = 0;
	memset(answer->widths, 0, sizeof(answer->widths));
}

bool answer_wants_row(const struct answer *answer)
{
	return answer->style->row && answer->table && answer->rows < row_limit(answer);
}

void answer_cells(struct answer *answer, const union cell *cells)
{
	if (answer_wants_row(answer)) {
		columns_for_each(column, answer->table) {
			size_t index = column - answer->table->columns;

			answer->known_columns |= !cell_is_unknown(column->kind, cells[index])
						 << index;
		}
		answer->style->row(answer, cells);
	}
	answer->rows++;
	output_pace(answer->output);
}

void answer_flush(struct answer *answer)
{
	if (answer->table)
		style_call(answer, flush_rows);
	output_flush(answer->output);
}

void answer_list(struct answer *answer, const char *key)
{
	end_table(answer);
	answer->list = key;
	answer->rows = 0;
	style_call(answer, begin_list);
}

void answer_histogram(struct answer *answer, const char *key, const char *title,
		      enum cell_kind kind, const struct histogram *histogram)
{
	if (key)
		end_table(answer);
	style_call(answer, histogram, &(struct column){ key, title, kind }, histogram);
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

static void show_time(struct text *out, u64 time)
{
	time_t seconds = time / SECOND;
	struct tm local = {};

	localtime_r(&seconds, &local);
	text_printf(out, "%02d:%02d:%02d.%06llu", local.tm_hour, local.tm_min, local.tm_sec,
		    time % SECOND / MICROSECOND);
}

void lines_add(struct text *list, struct span item)
{
	size_t at = list->length;

	text_add(list, item.bytes, item.size);
	for (; at < list->length; at++)
		if (list->bytes[at] == *LIST_MARK)
			list->bytes[at]--;
	text_add_string(list, LIST_MARK);
}

static void show_list(struct text *out, const char *list, enum cell_kind kind)
{
	const char *between = kind == CELL_LINES ? "\n" : kind == CELL_CHAIN ? " <- " : " ";

	for (const char *end; (end = strchr(list, *LIST_MARK)); list = end + 1) {
		const char *mark =
			kind == CELL_WORDS && (end == list || memchr(list, ' ', end - list)) ? "'" :
											       "";

		text_add_string(out, mark);
		text_add_printable(out, list, end - list);
		text_printf(out, "%s%s", mark, end[1] ? between : "");
	}
}

void cell_show(struct text *out, enum cell_kind kind, union cell cell)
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
		show_time(out, cell.number);
	else if (kind == CELL_PERCENT)
		text_printf(out, "%.1f%%", 100 * cell.real);
	else if (kind == CELL_REAL)
		text_printf(out, __builtin_fabs(cell.real) < 1e6 ? "%.6g" : "%.0f", cell.real);
	else
		text_printf(out, kind == CELL_ID ? "%lld" : "0x%llx", cell.number);
}

void histogram_describe(struct text *out, enum cell_kind kind, const struct histogram *histogram)
{
	struct figure figures[HISTOGRAM_FIGURES];

	histogram_figures(histogram, figures);
	text_printf(out, "count %s", show_count(histogram->count).text);
	for (int i = 0; i < HISTOGRAM_FIGURES; i++) {
		text_printf(out, ", %s ", figures[i].name);
		cell_show(out, kind, (union cell){ figures[i].value });
	}
}
