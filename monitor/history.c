// SPDX-License-Identifier: MIT
#include "monitor/history.h"

#include "common/base/error.h"
#include "common/base/suggest.h"
#include "monitor/rows.h"
#include "monitor/sampler/figures.h"

#define LINES_PER_HEADING 22
#define STAMP_WIDTH 10

/* For a group with many rows, the overview shows the greatest figure. */
static const struct {
	enum counter_id counter;
	const char *heading;
	int width;
} overview[] = {
	{ COUNTER_cpu_busy, "cpu", 7 },
	{ COUNTER_sched_runnable, "runnable", 8 },
	{ COUNTER_pressure_cpu_some, "cpu-psi", 7 },
	{ COUNTER_memory_used, "memory", 7 },
	{ COUNTER_pressure_memory_some, "mem-psi", 7 },
	{ COUNTER_disk_busy, "disk", 7 },
	{ COUNTER_pressure_io_some, "io-psi", 7 },
	{ COUNTER_network_received, "received", 10 },
	{ COUNTER_network_sent, "sent", 10 },
};

static const struct counter *named_in(enum counter_group_id group, const char *name)
{
	counter_for_each(counter, group)
		if (!counter_is_label(counter) &&
		    (string_is(counter->name, name) ||
		     string_is(counter_field_name(counter).text, name)))
			return counter;
	return NULL;
}

int history_check(const struct history *history)
{
	struct suggestion suggestion = { .typed = history->sort };

	if (!history->sort)
		return 0;
	counter_groups_for_each(group, history->groups ?: COUNTERS_BIT(process)) {
		if (named_in(group, history->sort))
			return 0;
		counter_for_each(counter, group)
			if (!counter_is_label(counter))
				suggest(&suggestion, counter->name);
	}
	return fail(-EINVAL,
		    "'%s' is not a counter of the groups shown%s; 'wisp monitor --list' names them",
		    history->sort, suggestion.hint);
}

const void **history_rows(const struct counter_sample *figures, enum counter_group_id group,
			  const char *sort)
{
	const struct counter *order = named_in(group, sort);

	if (!order && counter_group_is_sparse(group) && group != COUNTERS_log)
		order = counter_first_value(group);
	return order ? counter_rows_by(figures, order) : counter_rows(figures, group);
}

static double greatest(const struct counter_sample *figures, const struct counter *counter)
{
	double found = NAN;

	vector_for_each(row, &figures->tables[counter->group].rows)
		found = fmax(found, counter_value(*row, counter));
	return found;
}

static void add_overview_heading(struct text *out)
{
	cell_add(out, "time", -STAMP_WIDTH);
	for (size_t i = 0; i < ARRAY_SIZE(overview); i++)
		text_printf(out, " %*s", overview[i].width, overview[i].heading);
	text_add_string(out, " top process\n");
}

static void add_overview(struct history *history, const struct counter_sample *figures,
			 const char *stamp, struct text *out)
{
	autofree const void **processes = history_rows(figures, COUNTERS_process, history->sort);
	const struct process_row *top = processes[0];

	if (history->lines++ % LINES_PER_HEADING == 0)
		add_overview_heading(out);
	cell_add(out, stamp, -STAMP_WIDTH);
	for (size_t i = 0; i < ARRAY_SIZE(overview); i++) {
		const struct counter *counter = &counter_catalog[overview[i].counter];

		text_add_string(out, " ");
		cell_add(out, counter_show(counter->kind, greatest(figures, counter)).text,
			 overview[i].width);
	}
	if (top && (history->sort || top->cpu >= 1)) {
		text_add_string(out, " ");
		cell_add(out, top->comm, 0);
		text_printf(out, " (%s)", top->pid);
	}
	line_end(out);
}

static void add_table(struct history *history, const struct counter_sample *figures,
		      enum counter_group_id group, const char *stamp, struct text *out)
{
	autofree const void **rows = history_rows(figures, group, history->sort);
	bool limited = history->top && counter_group_is_sparse(group) && group != COUNTERS_log;
	bool alone = history->groups == 1u << group;

	if (!rows[0])
		return;
	if (!alone || !history->lines || history->lines >= LINES_PER_HEADING) {
		text_add_string(out, history->lines ? "\n" : "");
		cell_add(out, counter_groups[group].name, -STAMP_WIDTH - 1);
		row_add_cells(out, group, NULL, history->wide);
		line_end(out);
		history->lines = 0;
	}
	for (size_t i = 0; rows[i] && (!limited || i < history->top); i++) {
		cell_add(out, stamp, -STAMP_WIDTH - 1);
		row_add_cells(out, group, rows[i], history->wide);
		line_end(out);
		history->lines++;
	}
}

static void add_lines(struct history *history, const struct counter_sample *figures,
		      const char *stamp, struct text *out)
{
	if (!history->groups)
		add_overview(history, figures, stamp, out);
	counter_groups_for_each(group, history->groups)
		add_table(history, figures, group, stamp, out);
}

static void add_to_sums(struct history *history, enum counter_group_id group, const void *row,
			double interval)
{
	void *sums = counter_row_like(history->sums, group, row);
	void *seconds = counter_row_like(history->seconds, group, row);

	counter_for_each(counter, group) {
		if (counter_is_label(counter) || isnan(counter_value(row, counter)))
			continue;
		counter_add(counter_place(sums, counter), counter_value(row, counter) * interval);
		counter_add(counter_place(seconds, counter), interval);
	}
}

/* Rows that come and go have no average, and would fill memory. */
static void accumulate(struct history *history, const struct counter_sample *figures)
{
	history->sums = history->sums ?: counter_sample_new();
	history->seconds = history->seconds ?: counter_sample_new();
	counter_groups_for_each(group, COUNTERS_ALL)
		vector_for_each(row, &figures->tables[group].rows)
			if (!counter_group_is_sparse(group))
				add_to_sums(history, group, *row,
					    row_of(figures, sample)->interval);
	history->samples++;
}

void history_add(struct history *history, const struct counter_sample *figures, struct text *out)
{
	u64 time = figures->wall_time;
	struct shown day = show_local_time("%F", time);
	autotext struct text stamp = {};

	if (!string_is(history->day.text, day.text))
		text_add_string(out, show_local_time("%F %Z\n", time).text);
	history->day = day;
	text_add_string(&stamp, show_local_time("%T", time).text);
	if (row_of(figures, sample)->interval < 0.9)
		text_printf(&stamp, ".%llu", time % SECOND / (SECOND / 10));
	add_lines(history, figures, stamp.bytes, out);
	accumulate(history, figures);
}

static void divide_sums(struct history *history, enum counter_group_id group)
{
	vector_for_each(row, &history->sums->tables[group].rows) {
		const void *seconds = counter_row_match(history->seconds, group, (*row)->key);

		counter_for_each(counter, group)
			if (!counter_is_label(counter))
				*counter_place(*row, counter) /= counter_value(seconds, counter);
		counter_derive(group, *row);
	}
}

void history_finish(struct history *history, struct text *out)
{
	autosample struct counter_sample *sums = history->sums, *seconds = history->seconds;

	if (history->samples < 2)
		return;
	for (enum counter_group_id group = 0; group < COUNTER_GROUP_COUNT; group++)
		divide_sums(history, group);
	add_lines(history, sums, "average", out);
}
