// SPDX-License-Identifier: MIT
#include "monitor/metrics.h"

#define TOP_PROCESSES 10

void metrics_add_typed_family(struct text *out, const char *name, const char *type,
			      const char *meaning)
{
	text_printf(out, "# HELP %s %s.\n# TYPE %s %s\n", name, meaning, name, type);
}

void metrics_add_family(struct text *out, const char *name, const char *meaning)
{
	metrics_add_typed_family(
		out, name, string_is(strrchr(name, '_'), "_total") ? "counter" : "gauge", meaning);
}

/* A value must be UTF-8, so other bytes are spelled out as on a terminal. */
static void add_label_value(struct text *out, const char *value)
{
	autotext struct text printable = {};

	text_add_printable(&printable, value, strlen(value));
	for (const char *at = text_string(&printable); *at; at++) {
		if (*at == '\\' || *at == '"')
			text_add_string(out, "\\");
		text_add(out, at, 1);
	}
}

void metrics_add_value(struct text *out, const char *name, const char *const labels[], double value)
{
	text_add_string(out, name);
	for (int i = 0; labels[i]; i += 2) {
		text_printf(out, "%s%s=\"", i ? "," : "{", labels[i]);
		add_label_value(out, labels[i + 1]);
		text_add_string(out, labels[i + 2] ? "\"" : "\"}");
	}
	if (isinf(value))
		text_add_string(out, " +Inf\n");
	else
		text_printf(out, " %.15g\n", value);
}

/* What is unknown has no series. */
static void add_counter(struct text *out, const struct counter *counter, const void **rows)
{
	struct counter_name name = counter_metric_name(counter);
	bool announced = false;

	for (; *rows; rows++) {
		const char *labels[2 * COUNTER_LABELS_MAX + 1] = {}, **next = labels;

		if (isnan(counter_value(*rows, counter)))
			continue;
		if (!announced)
			metrics_add_family(out, name.text, counter->meaning);
		announced = true;
		for (const struct counter *label = counter_first(counter->group);
		     counter_is_label(label); label++) {
			*next++ = label->name;
			*next++ = counter_label(*rows, label);
		}
		metrics_add_value(out, name.text, labels, counter_value(*rows, counter));
	}
}

/* A series for every pid would swamp the server. */
static void copy_top_processes(struct counter_sample *top, const struct counter_sample *reading,
			       const struct counter_sample *figures)
{
	static const enum counter_id orders[] = { COUNTER_process_cpu, COUNTER_process_resident };

	for (size_t order = 0; figures && order < ARRAY_SIZE(orders); order++) {
		autofree const void **rows =
			counter_rows_by(figures, &counter_catalog[orders[order]]);

		for (size_t i = 0; i < TOP_PROCESSES && rows[i]; i++) {
			const struct process_row *chosen = rows[i];
			const struct process_row *totals = row_find(reading, process, chosen->pid);

			if (totals)
				counter_row_copy(top, COUNTERS_process, totals);
		}
	}
}

void metrics_add_counters(struct text *out, const struct counter_sample *reading,
			  const struct counter_sample *figures)
{
	autosample struct counter_sample *top = counter_sample_new();

	copy_top_processes(top, reading, figures);
	for (enum counter_group_id group = 0; group < COUNTER_GROUP_COUNT; group++) {
		autofree const void **rows =
			counter_rows(group == COUNTERS_process ? top : reading, group);

		counter_for_each(counter, group)
			if (counter_is_metric(counter))
				add_counter(out, counter, rows);
	}
}
