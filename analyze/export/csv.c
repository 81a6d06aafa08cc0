// SPDX-License-Identifier: MIT
/* Exports one CSV table of all events, with a column for each context and field name. */
#include "analyze/export.h"
#include "analyze/write/digits.h"
#include "analyze/write/value.h"
#include "common/base/order.h"

#define FIXED_COLUMNS "time cpu host name"

struct placed_field {
	size_t column; /* after the fixed ones, from 1 */
	const struct field *field;
};

struct row_plan {
	struct text fixed; /* the host's and the name's cells */
	VECTOR(struct placed_field) fields;
};

struct csv {
	struct text *out;
	struct map columns; /* numbers by heading */
	VECTOR(struct row_plan) plans;
	struct text scratch;
};

static const char *prefix_of(const struct field *field)
{
	if (field->is_context)
		return "context_";
	return names_match(FIXED_COLUMNS, field->name) ? "field_" : "";
}

static size_t column_of(struct csv *csv, const struct field *field)
{
	autofree char *heading = string_printf("%s%s", prefix_of(field), field->name);
	size_t *number = map_get_string(&csv->columns, heading, size_t);

	if (!*number) {
		*number = csv->columns.count;
		text_printf(csv->out, ",%s", heading);
	}
	return *number;
}

static int compare_columns(const void *left, const void *right)
{
	const struct placed_field *a = left, *b = right;

	return order_of(a->column, b->column);
}

static void plan_row(struct csv *csv, const struct event_class *class)
{
	struct row_plan *plan = vector_reach(&csv->plans, class->index);

	text_add_string(&plan->fixed, ",");
	quote_csv(&plan->fixed, span_of(class->schema->host));
	text_add_string(&plan->fixed, ",");
	quote_csv(&plan->fixed, span_of(class->name));
	vector_for_each(field, &class->fields)
		if (!field->is_length)
			*vector_add(&plan->fields) =
				(struct placed_field){ column_of(csv, field), field };
	vector_sort(&plan->fields, compare_columns);
}

static void write_cell(struct csv *csv, const struct event *event, const struct field *field)
{
	if (field_is_real(field)) {
		text_add_real(csv->out, event_real(event, field),
			      type_is_single(field->type) ? 32 : 64);
	} else if (field_is_number(field)) {
		text_add_integer(csv->out, event_integer(event, field), field->is_signed);
	} else if (field->form == FORM_TEXT) {
		quote_csv(csv->out, event_text(event, field));
	} else {
		csv->scratch.length = 0;
		value_write(&csv->scratch, event, field, true);
		quote_csv(csv->out, span_of(text_string(&csv->scratch)));
	}
}

static void write_commas(struct text *out, size_t count)
{
	memset(text_reserve(out, count), ',', count);
	out->length += count;
}

static void write_row(struct csv *csv, const struct event *event)
{
	const struct row_plan *plan = vector_reach(&csv->plans, event->class->index);
	size_t column = 0;

	/* Skip a class that a growing trace declared after the headings were written. */
	if (!plan->fixed.length)
		return;
	text_add_integer(csv->out, event->time, false);
	write_commas(csv->out, 1);
	text_add_integer(csv->out, event->cpu, false);
	text_add(csv->out, plan->fixed.bytes, plan->fixed.length);
	vector_for_each(placed, &plan->fields) {
		if (placed->column == column)
			continue;
		write_commas(csv->out, placed->column - column);
		write_cell(csv, event, placed->field);
		column = placed->column;
	}
	write_commas(csv->out, csv->columns.count - column);
	text_add_string(csv->out, "\n");
}

static void write_csv(struct trace *trace, const struct scope *scope, struct output_file *output)
{
	struct csv csv = { &output->text };

	text_add_string(csv.out, "time,cpu,host,name");
	vector_for_each(class, &trace->classes)
		if (event_filter_admits(scope->filter, *class))
			plan_row(&csv, *class);
	text_add_string(csv.out, "\n");
	for (const struct event *event; !output->error && (event = trace_next(trace));
	     output_flush_if_full(output))
		if (event_passes(scope->filter, event))
			write_row(&csv, event);
	vector_for_each(plan, &csv.plans) {
		text_free(&plan->fixed);
		free(plan->fields.items);
	}
	free(csv.plans.items);
	text_free(&csv.scratch);
	map_free(&csv.columns);
}

TABLE_ROW(format, csv) = {
	.name = "csv",
	.extension = ".csv",
	.summary = "a row for each event, a column for each field",
	.seeks = true,
	.write = write_csv,
};
