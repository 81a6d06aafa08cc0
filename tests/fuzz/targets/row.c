// SPDX-License-Identifier: MIT
/*
 * A cell's figures and key, as another user may have left them. A key that is accepted gives a row
 * that reads back whole, and a series that can be described.
 * Covers: consumerd/drain/row_class consumerd/drain/series
 */
#include "consumerd/drain/series.h"
#include "tests/fuzz/fuzz.h"

void fuzz(struct cursor input)
{
	static char *names[] = { "real", "hits", "text", "bytes", "procname" };
	u8 way = cursor_get(&input, u8);
	struct wisp_cell cell = cursor_get(&input, struct wisp_cell);
	struct count_spec count = { .by = { names, way % (ARRAY_SIZE(names) + 1) },
				    way & 0x40 ? names[way >> 7] : NULL,
				    way & 0x40 && way & 0x20 };
	autoschema struct ctf_schema *event = ctf_schema_new("event"), *schema;
	json_auto_t *described = json_object();
	struct series_table table = {};
	autotext struct text row = {};
	struct row_class class;

	ctf_add_scalar(event, "real", sizeof(double) | WISP_SCALAR_FLOAT);
	ctf_add_scalar(event, "hits", WISP_S32);
	ctf_add_string(event, "text");
	ctf_add(event, "bytes", WISP_ARRAY_OF(sizeof(u8), 3));
	schema = row_class_make(event, &count, &class);
	require(schema);
	text_add(&row, input.at, input.left);
	if (!row_key_is_valid(&class, &row))
		return;
	row_add_figures(&class, &row, cell.hits % WISP_LOST_MAX, cell.figures[0], cell.bucket);
	input = cursor_over(row.bytes, row.length);
	ctf_schema_skip(schema, &input);
	require(!input.failed && !input.left);
	series_add(&table, &class, cell.rule, &row);
	series_describe(&table, described);
	require(json_array_size(json_object_get(described, "series")) == 1);
	series_free(&table);
}
