// SPDX-License-Identifier: MIT
/* `agg`: count, sum, min, mean, max and histogram of any field, grouped by fields or stack. */
#include <math.h>

#include "analyze/report.h"

#define KEYS_MAX 8
#define NOT_BOOKKEEPING "!*statedump*,!symbols:*,!cgroup_mkdir"

enum {
	EVENT,
	BY,
	OF,
	HISTOGRAM,
	SORT,
};
enum figure_kind {
	COUNT,
	SUM,
	MIN,
	MEAN,
	MAX,
	FIGURES,
};

/* Where a key's value comes from. A field of the same name overrides a built-in key. */
enum key_source {
	SOURCE_FIELD,
	SOURCE_EVENT,
	SOURCE_CPU,
	SOURCE_PID,
	SOURCE_TID,
	SOURCE_NAME,
	SOURCE_STACK,
	SOURCE_CGROUP,
};

static const char *const source_names[] = { NULL,  "event",    "cpu",	"pid",
					    "tid", "procname", "stack", "cgroup" };
static const char *const figure_names[FIGURES] = { "count", "sum", "min", "mean", "max" };

struct agg_group {
	struct histogram histogram;
	long double figures[FIGURES]; /* wide enough to hold 64 bits exactly */
	u64 rank;
};

struct agg {
	struct report_run run;
	struct handler handler; /* its fields are the keys, then the --of field */
	const char *rows;	/* the patterns for the rows of counts of those events */
	const char *classes;	/* and for both, if the trace has such rows */
	struct map row_fields;	/* by class */
	struct map shapes;	/* by event: the first class of rows that had all it takes */
	u32 key_count;
	enum key_source sources[KEYS_MAX];
	struct cell columns[KEYS_MAX + FIGURES + 1];
	bool typed[KEYS_MAX];
	bool has_reals;
	bool has_only_rows;
	enum figure_kind order;
	struct map groups;
};

/* Values that are all of one bucket, if there is a histogram. */
struct values {
	long double count, sum, min, max;
	bool are_real;
};

static bool is_row(const struct event_class *class)
{
	return string_after(class->name, COUNTED_PREFIX);
}

static enum cell_kind kind_of(const struct field *field)
{
	if (!field || field->type->kind != TYPE_INTEGER || field->type->labels.count)
		return CELL_TEXT;
	if (field->type->base == 16)
		return CELL_ADDRESS;
	return field->is_signed ? CELL_INTEGER : CELL_COUNT;
}

static bool is_decimal(enum cell_kind kind)
{
	return kind == CELL_INTEGER || kind == CELL_COUNT;
}

/* Picks a kind of column that can hold this field of every matching event class. */
static void choose_kind(struct agg *agg, u32 key, const char *name)
{
	enum cell_kind *kind = &agg->columns[key].kind;

	vector_for_each(class, &agg->run.analysis->trace->classes) {
		const struct field *field = class_lookup(*class, name);
		enum cell_kind own = kind_of(field);

		if (!field || !names_match(agg->classes, (*class)->name))
			continue;
		if (!agg->typed[key] || own == *kind)
			*kind = own;
		else
			*kind = is_decimal(own) && is_decimal(*kind) ? CELL_INTEGER : CELL_TEXT;
		agg->typed[key] = true;
	}
}

/* If the trace was still empty at the start, the first event decides the column's kind. */
static union cell_value field_cell(struct agg *agg, const struct hit *hit, u32 key)
{
	const struct field *field = hit->fields[key];
	bool integer = kind_of(field) != CELL_TEXT;
	struct cell *column = &agg->columns[key];

	if (!agg->typed[key])
		column->kind = kind_of(field);
	agg->typed[key] = true;
	if (column->kind != CELL_TEXT)
		return (union cell_value){ integer ? event_integer(hit->event, field) : NO_NUMBER };
	return (union cell_value){ .text = hit_value_name(hit, key) };
}

/* The cell has the group itself, since the trace may give its path later. */
static const struct control_group *cgroup_key(const struct hit *hit, u32 key)
{
	const struct event_class *class = hit->event->class;

	if (!class_field(class, "cgroup"))
		return hit->thread->cgroup;
	if (is_row(class) && field_is_number(hit->fields[key]))
		return cgroup_by_id(hit->analysis, hit->host, hit_integer(hit, key));
	return cgroup_by_path(hit->analysis, hit_value_name(hit, key));
}

static union cell_value key_cell(struct agg *agg, const struct hit *hit, u32 key)
{
	const struct thread *thread = hit->thread;

	if (agg->sources[key] == SOURCE_CGROUP)
		return (union cell_value){ (uintptr_t)cgroup_key(hit, key) };
	switch (hit->fields[key] ? SOURCE_FIELD : agg->sources[key]) {
	case SOURCE_EVENT:
		return (union cell_value){
			.text = hit_short_name(hit, is_row(hit->event->class) ? COUNTED_PREFIX : "")
		};
	case SOURCE_CPU:
		return (union cell_value){ hit->event->cpu };
	case SOURCE_PID:
		return ID_CELL(NULL, NULL, thread->pid).value;
	case SOURCE_TID:
		return ID_CELL(NULL, NULL, thread->tid).value;
	case SOURCE_NAME:
		return (union cell_value){ .text = thread->name };
	case SOURCE_STACK:
		return (union cell_value){ (uintptr_t)stack_of(hit->analysis, hit->event, thread) };
	default:
		return field_cell(agg, hit, key);
	}
}

static bool has_fields(const struct agg *agg, const struct hit *hit)
{
	for (u32 key = 0; key < agg->key_count; key++)
		if (!hit->fields[key] && agg->sources[key] == SOURCE_FIELD)
			return false;
	return !agg->run.values[OF] || field_is_number(hit->fields[agg->key_count]);
}

static long double value_of(const struct hit *hit, const struct field *field)
{
	u64 bits = event_integer(hit->event, field);

	if (field_is_real(field))
		return event_real(hit->event, field);
	return field && field->is_signed ? (long double)(s64)bits : bits;
}

static u64 whole(long double value)
{
	return fminl(value, UINT64_MAX);
}

static void add_values(struct agg *agg, const struct hit *hit, struct values values)
{
	union cell_value cells[KEYS_MAX] = {};
	struct agg_group *group;
	long double *figures;

	for (u32 key = 0; key < agg->key_count; key++)
		cells[key] = key_cell(agg, hit, key);
	group = pool_map_enter(hit->pool, &agg->groups, cells, agg->key_count * sizeof(*cells),
			       sizeof(*group));
	figures = group->figures;
	figures[MIN] = figures[COUNT] ? min(figures[MIN], values.min) : values.min;
	figures[MAX] = figures[COUNT] ? max(figures[MAX], values.max) : values.max;
	figures[SUM] += values.sum;
	figures[COUNT] += values.count;
	agg->has_reals |= values.are_real;
	if (!agg->run.values[HISTOGRAM])
		return;
	if (values.min < 0)
		histogram_add_negative(hit->pool, &group->histogram,
				       (struct many){ values.count, whole(-floorl(values.sum)),
						      whole(-floorl(values.max)),
						      whole(-floorl(values.min)) });
	else
		histogram_add_many(hit->pool, &group->histogram,
				   (struct many){ values.count, whole(values.sum),
						  whole(values.min), whole(values.max) });
}

static void on_event(void *state, const struct hit *hit)
{
	struct agg *agg = state;
	const struct field *field = hit->fields[agg->key_count];
	long double value = value_of(hit, field);

	if (has_fields(agg, hit) && !isnan(value))
		add_values(agg, hit,
			   (struct values){ 1, value, value, value, field_is_real(field) });
}

/* What a class of rows has besides the keys. */
struct row_fields {
	bool is_taken;
	const struct field *hits, *sum, *min, *max;
};

static const struct field *figure_of(struct agg *agg, const struct event_class *class,
				     const char *figure)
{
	autofree char *name = string_printf("%s_%s", agg->run.values[OF] ?: "", figure);

	return class_field(class, name);
}

static bool has_keys(struct agg *agg, const struct event_class *class)
{
	for (u32 key = 0; key < agg->key_count; key++)
		if (agg->sources[key] != SOURCE_EVENT && agg->sources[key] != SOURCE_CPU &&
		    !class_field(class, count_key_name(agg->columns[key].heading)))
			return false;
	return (!agg->run.values[OF] || figure_of(agg, class, "sum")) &&
	       (!agg->run.values[HISTOGRAM] || figure_of(agg, class, "bucket"));
}

static bool have_same_fields(const struct event_class *a, const struct event_class *b)
{
	vector_for_each(field, &a->fields)
		if (!class_lookup(b, field->name))
			return false;
	return a->fields.count == b->fields.count;
}

/* No hit may count twice, though it was recorded too, or counted by other keys as well. */
static bool takes_rows(struct agg *agg, const struct event_class *class)
{
	const char *event = class->name + strlen(COUNTED_PREFIX);
	const struct event_class **first;

	if (!has_keys(agg, class) || (names_match(agg->handler.events, event) &&
				      trace_find_class(agg->run.analysis->trace, event)))
		return false;
	first = pool_map_enter(agg->run.pool, &agg->shapes, event, strlen(event), sizeof(*first));
	*first = *first ?: class;
	return have_same_fields(*first, class);
}

static void on_row(void *state, const struct hit *hit)
{
	struct agg *agg = state;
	const struct event_class *class = hit->event->class;
	struct row_fields *row =
		pool_map_get(hit->pool, &agg->row_fields, class, struct row_fields);

	if (!row->hits)
		*row = (struct row_fields){ takes_rows(agg, class),
					    class_field(class, COUNTED_HITS),
					    figure_of(agg, class, "sum"),
					    figure_of(agg, class, "min"),
					    figure_of(agg, class, "max") };
	if (row->is_taken && !isnan(value_of(hit, row->sum)) &&
	    scope_has(agg->run.scope, counted_thread(hit, agg->key_count), hit->time) &&
	    event_passes(agg->run.scope->filter, hit->event))
		add_values(agg, hit,
			   (struct values){ value_of(hit, row->hits), value_of(hit, row->sum),
					    value_of(hit, row->min), value_of(hit, row->max),
					    field_is_real(row->sum) });
}

static void listen_to_rows(struct agg *agg)
{
	struct handler handler = { agg->rows, on_row, .always = true };

	for (u32 key = 0; key < agg->key_count; key++)
		handler.fields[key] = count_key_name(agg->columns[key].heading);
	handler.fields[agg->key_count] = "pid";
	analysis_listen(agg->run.analysis, agg, handler);
}

static void choose_events(struct agg *agg, const char *events)
{
	struct analysis *analysis = agg->run.analysis;
	autostrings string_list patterns = {};
	autotext struct text rows = {};

	strings_split(&patterns, events, " ");
	vector_for_each(pattern, &patterns) {
		const char *name = *pattern + (**pattern == '!');

		text_printf(&rows, "%s%s" COUNTED_PREFIX "%s", rows.length ? " " : "",
			    name == *pattern ? "" : "!",
			    string_after(name, COUNTED_PREFIX) ?: name);
	}
	agg->rows = analysis_name(analysis, span_of(text_string(&rows)));
	agg->classes = trace_find_class(analysis->trace, agg->rows) ?
			       analysis_printf(analysis, "%s %s", agg->rows, events) :
			       analysis_name(analysis, span_of(events));
	agg->handler =
		(struct handler){ analysis_printf(analysis, "!count:* %s", events), on_event };
}

/* Where the trace has only counts of the events, some must have been kept as the report asks. */
static int check_rows(struct agg *agg)
{
	vector_for_each(class, &agg->run.analysis->trace->classes)
		if (names_match(agg->rows, (*class)->name) && has_keys(agg, *class))
			return 0;
	return fail(
		-ENODATA,
		"'%s' has these events counted, but not with all of these options; give the same "
		"--by, --of and --histogram to --count",
		agg->run.analysis->trace->name);
}

/* The pid lets the report leave wisp itself out. */
static bool count(const char *const *values, struct count_plan *plan)
{
	struct count_spec *each = plan->each = model_new(&count_model);

	each->of = string_copy(values[OF]);
	each->histogram = values[HISTOGRAM];
	strings_split(&each->by, values[BY], ",");
	plan->needs_cgroups = strings_have(&each->by, "cgroup");
	if (!count_has_key(each, "pid"))
		strings_add(&each->by, "$ctx.pid");
	return !strings_have(&each->by, "stack") && !count_model.check(each);
}

static int index_of(const char *const *names, size_t count, const char *name)
{
	while (count-- && !string_is(names[count], name))
		;
	return count;
}

static int add_key(struct agg *agg, const char *name)
{
	static const enum cell_kind kinds[] = { CELL_TEXT,    CELL_TEXT, CELL_INTEGER, CELL_INTEGER,
						CELL_INTEGER, CELL_TEXT, CELL_LINES,   CELL_TEXT };
	enum key_source source = max(index_of(source_names, ARRAY_SIZE(source_names), name), 0);
	struct analysis *analysis = agg->run.analysis;
	const char *events = agg->classes;
	u32 key = agg->key_count++;

	if (key == KEYS_MAX)
		return fail(-E2BIG, "'%s' is one key too many; group by at most %d", name,
			    KEYS_MAX);
	name = analysis_name(analysis, span_of(name));
	agg->sources[key] = source;
	agg->typed[key] = source;
	agg->handler.fields[key] = source == SOURCE_STACK ? NULL : name;
	agg->columns[key] = (struct cell){ name, name, kinds[source] };
	if (index_of(figure_names, FIGURES, name) >= 0)
		agg->columns[key].key = analysis_printf(analysis, "by_%s", name);
	if (source == SOURCE_STACK &&
	    trace_check_field(analysis->trace, events, "callstack_user") &&
	    trace_check_field(analysis->trace, events, "callstack_kernel"))
		return fail(-ENODATA, "'%s' has no stacks; record them with 'wisp record --stacks'",
			    events);
	if (source == SOURCE_CGROUP && trace_check_field(analysis->trace, "*", name))
		return fail(-ENODATA,
			    "'%s' has no cgroups; record them with 'wisp record -t cgroup'",
			    analysis->trace->name);
	if (!source)
		choose_kind(agg, key, name);
	return source || agg->has_only_rows ? 0 : trace_check_field(analysis->trace, events, name);
}

static int start(void *state)
{
	struct agg *agg = state;
	const char *const *values = agg->run.values;
	const struct trace *trace = agg->run.analysis->trace;
	const char *default_keys = values[OF] ? NULL : "event";
	const char *default_order = values[OF] ? "sum" : "count";
	autofree char *keys = string_copy(values[BY] ?: default_keys);
	int order = index_of(figure_names, FIGURES, values[SORT] ?: default_order);
	autofree char *events = names_of_lists(WORDS(values[EVENT] ?: NOT_BOOKKEEPING));
	int error;

	choose_events(agg, events);
	agg->has_only_rows = trace_find_class(trace, agg->rows) &&
			     !trace_find_class(trace, analysis_printf(agg->run.analysis,
								      "!*statedump* !symbols:* %s",
								      agg->handler.events));
	error = values[EVENT] ? trace_check_event(trace, agg->classes) : 0;
	if (order < 0)
		return fail(-EINVAL, "'%s' is not an order; give count, sum, min, mean or max",
			    values[SORT]);
	if (!values[OF] && (order != COUNT || values[HISTOGRAM]))
		return fail(-EINVAL,
			    "--histogram and --sort need a number; name its field with --of");
	agg->order = order;
	for (char *rest = keys; rest && !error;)
		error = add_key(agg, strsep(&rest, ","));
	if (error)
		return error;
	agg->handler.fields[agg->key_count] = values[OF];
	analysis_listen(agg->run.analysis, agg, agg->handler);
	listen_to_rows(agg);
	if (trace_find_class(trace, agg->rows) && !check_rows(agg))
		return 0;
	if (agg->has_only_rows)
		return -ENODATA;
	return values[OF] ? trace_check_field(trace, agg->classes, values[OF]) : 0;
}

/* Maps a double to a u64 that sorts in the same order. */
static u64 rank_of(double value)
{
	union cell_value cell = { .real = value };

	return value < 0 ? ~cell.number : cell.number | 1ULL << 63;
}

/* Ranks the groups, and gives each figure a column of integers if all its values fit one. */
static void prepare(struct agg *agg)
{
	struct cell *columns = agg->columns + agg->key_count;

	for (int i = 0; i < (agg->run.values[OF] ? FIGURES : 1); i++) {
		columns[i] = (struct cell){ figure_names[i], figure_names[i], CELL_COUNT };
		if (i == MEAN || (i != COUNT && agg->has_reals))
			columns[i].kind = CELL_REAL;
	}
	map_for_each(struct agg_group, group, &agg->groups) {
		group->figures[MEAN] = group->figures[SUM] / group->figures[COUNT];
		group->rank = rank_of(group->figures[agg->order]);
		for (int i = 0; i < FIGURES; i++) {
			if (group->figures[i] < 0 && columns[i].kind == CELL_COUNT)
				columns[i].kind = CELL_INTEGER;
			if (fabsl(group->figures[i]) >= 0x1p63L)
				columns[i].kind = CELL_REAL;
		}
	}
}

static union cell_value shown_key(const struct agg *agg, u32 key, union cell_value cell)
{
	const struct control_group *group = (const void *)(uintptr_t)cell.number;

	if (agg->sources[key] != SOURCE_CGROUP)
		return cell;
	return (union cell_value){ .text = group ? group->name : NULL };
}

/* Fills in the values of `columns`, which then are the group's row. */
static void fill_row(struct agg *agg, const struct agg_group *group)
{
	const union cell_value *keys = (const void *)map_key(group).bytes;
	struct cell *cell = agg->columns;

	for (u32 key = 0; key < agg->key_count; key++, cell++) {
		const char *stack;

		cell->value = shown_key(agg, key, keys[key]);
		if (agg->sources[key] != SOURCE_STACK)
			continue;
		stack = report_format_stack(&agg->run, (const void *)(uintptr_t)keys[key].number);
		cell->value.text = analysis_name(agg->run.analysis, span_of(stack ?: ""));
	}
	for (u32 i = 0; i < FIGURES; i++, cell++) {
		if (cell->kind == CELL_REAL)
			cell->value.real = group->figures[i];
		else
			cell->value.number = (s64)group->figures[i];
	}
}

/* Appends a flame graph frame for each key, or several for a stack. */
static void group_frames(struct agg *agg, const struct agg_group *group, struct frames *frames)
{
	const union cell_value *cells = (const void *)map_key(group).bytes;
	struct analysis *analysis = agg->run.analysis;

	for (u32 key = 0; key < agg->key_count; key++) {
		agg->run.scratch.length = 0;
		if (agg->sources[key] == SOURCE_STACK) {
			stack_frames(analysis, (const void *)(uintptr_t)cells[key].number, frames);
			continue;
		}
		cell_show(&agg->run.scratch, agg->columns[key].kind,
			  shown_key(agg, key, cells[key]));
		frames_add(frames, analysis_name(analysis, span_of(text_string(&agg->run.scratch))),
			   FRAME_THREAD);
	}
}

static void emit_histograms(struct agg *agg, struct answer *answer, struct agg_group **groups)
{
	answer_table(answer, "histograms", NULL, TABLE_PLAIN);
	for (u64 i = 0; groups[i] && (!answer->top || i < answer->top); i++) {
		autofree struct frames frames = {};
		autotext struct text title = {};

		group_frames(agg, groups[i], &frames);
		text_add_string(&title, agg->run.values[OF]);
		vector_for_each(frame, &frames)
			text_printf(&title, frame == frames.items ? " of %s" : ", %s", frame->name);
		answer_histogram(answer, NULL, title.bytes, CELL_COUNT, &groups[i]->histogram);
	}
}

static void conclude(void *state, struct answer *answer)
{
	struct agg *agg = state;
	autoflame struct flame flame = { agg->run.values[OF] ?: "Events", FLAME_COUNT };
	autofree struct agg_group **groups = NULL;

	prepare(agg);
	groups = map_ranked(&agg->groups, struct agg_group, rank);
	answer_table(answer, "groups", flame.title, TABLE_RANKED);
	for (struct agg_group **group = groups; *group; group++) {
		long double weight = (*group)->figures[agg->run.values[OF] ? SUM : COUNT];

		if (answer_wants_row(answer))
			fill_row(agg, *group);
		answer_add_row(answer, 0, agg->columns);
		if (answer->style->flame && weight > 0 && weight < 0x1p63L) {
			group_frames(agg, *group, &flame.frames);
			flame_add(&flame, weight);
		}
	}
	answer_flame(answer, &flame);
	if (agg->run.values[HISTOGRAM])
		emit_histograms(agg, answer, groups);
}

TABLE_ROW(report, agg) = {
	.name = "agg",
	.summary = "Count, sum, min, max or histogram of any field, by any fields or by stack.",
	.record = WORDS("-u", "*"),
	.record_is_default = true,
	.count = count,
	.parameters = {
		[EVENT] = { "event", "PATTERN,...", "only these events; !PATTERN leaves some out" },
		[BY] = { "by", "KEY,...", "fields, event, cpu, pid, tid, procname, cgroup or stack" },
		[OF] = { "of", "FIELD", "give its sum, min, mean and max" },
		[HISTOGRAM] = { "histogram", NULL, "give its histogram too" },
		[SORT] = { "sort", "FIGURE", "rank by count, sum, min, mean or max" },
	},
	.graph = GRAPH_FLAME,
	.filters = true,
	.only_asked = true,
	.size = sizeof(struct agg),
	.start = start,
	.conclude = conclude,
};
