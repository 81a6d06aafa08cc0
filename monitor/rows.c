// SPDX-License-Identifier: MIT
#include "monitor/rows.h"

static const u8 kind_widths[] = {
	[KIND_TEXT] = 15,    [KIND_ID] = 7,	[KIND_EVENTS] = 9, [KIND_EVENTS32] = 9,
	[KIND_TRAFFIC] = 10, [KIND_TIME] = 7,	[KIND_TIME32] = 7, [KIND_CPU_TIME] = 7,
	[KIND_COUNT] = 7,    [KIND_NUMBER] = 7, [KIND_SIZE] = 8,   [KIND_SECONDS] = 8,
	[KIND_PERCENT] = 7,  [KIND_RATIO] = 7,	[KIND_DELAY] = 8,
};

/* Labels of any length go after the figures, where they cannot push a column out of line. */
static const bool trailing[COUNTER_COUNT] = {
	[COUNTER_interrupt_description] = true, [COUNTER_filesystem_mount] = true,
	[COUNTER_socket_local] = true,		[COUNTER_socket_remote] = true,
	[COUNTER_cgroup_path] = true,		[COUNTER_log_message] = true,
	[COUNTER_process_comm] = true,		[COUNTER_thread_comm] = true,
};

const char *row_key_label(enum counter_group_id group, const void *row)
{
	return counter_group_is_single(group) ? "" : counter_label(row, counter_first(group));
}

void cell_add(struct text *line, const char *content, int width)
{
	autotext struct text shown = {};
	int padding = abs(width);

	text_add_printable(&shown, content, strlen(content));
	for (size_t i = 0; i < shown.length; i++)
		padding -= (shown.bytes[i] & 0xc0) != 0x80;
	padding = max(padding, 0);
	text_printf(line, "%*s%s%*s", width > 0 ? padding : 0, "", text_string(&shown),
		    width < 0 ? padding : 0, "");
}

void line_end(struct text *line)
{
	while (line->length && line->bytes[line->length - 1] == ' ')
		line->length--;
	text_add_string(line, "\n");
}

static void add_cell(struct text *line, const struct counter *counter, const void *row)
{
	int width = max(kind_widths[counter->kind], strlen(counter->name));

	if (counter->kind == KIND_TEXT)
		width = -width;
	if (!row)
		cell_add(line, counter->name, width);
	else if (counter_is_label(counter))
		cell_add(line, counter_label(row, counter), width);
	else
		cell_add(line, counter_show(counter->kind, counter_value(row, counter)).text,
			 width);
	text_add_string(line, " ");
}

void row_add_cells(struct text *line, enum counter_group_id group, const void *row, bool wide)
{
	counter_for_each(counter, group)
		if ((wide || counter->brief) && !trailing[counter - counter_catalog])
			add_cell(line, counter, row);
	counter_for_each(counter, group)
		if (trailing[counter - counter_catalog])
			add_cell(line, counter, row);
}

json_t *figure_json(double figure)
{
	if (!isfinite(figure))
		return json_null();
	figure = counter_round(figure);
	return figure == floor(figure) && fabs(figure) < 0x1p63 ? json_integer(figure) :
								  json_real(figure);
}

static json_t *row_json(enum counter_group_id group, const void *row)
{
	json_t *object = json_object();

	counter_for_each(counter, group) {
		json_t *value;

		if (counter->kind == KIND_TEXT)
			value = json_text(counter_label(row, counter));
		else if (counter->kind == KIND_ID)
			value = json_integer(atoll(counter_label(row, counter)));
		else
			value = figure_json(counter_value(row, counter));
		json_object_set_new(object, counter_field_name(counter).text, value);
	}
	return object;
}

json_t *sample_json(const struct counter_sample *figures, u32 groups)
{
	json_t *object = json_pack("{sI}", "time", (json_int_t)figures->wall_time);

	counter_groups_for_each(group, groups) {
		const struct counter_table *table = &figures->tables[group];
		const char *name = counter_groups[group].name;
		json_t *rows;

		if (counter_group_is_single(group)) {
			json_object_set_new(object, name, row_json(group, table->rows.items[0]));
			continue;
		}
		rows = json_get_array(object, name);
		vector_for_each(row, &table->rows)
			json_array_append_new(rows, row_json(group, *row));
	}
	return object;
}
