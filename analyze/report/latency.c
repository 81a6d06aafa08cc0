// SPDX-License-Identifier: MIT
/*
 * `latency`: the time between any two events. A --to event ends the latest open --from event of its
 * thread, or with the same field value, so pairs may nest. For the worst cases, it also shows what
 * the starting thread did in between.
 */
#include "analyze/model/thread_history.h"
#include "analyze/report.h"
#include "analyze/write/value.h"

#define NESTING_MAX 256

enum {
	FROM,
	TO,
	BY,
};

struct start_event {
	u64 time;
	struct thread *thread;
	u64 states[STATE_COUNT];
};

struct open_starts {
	VECTOR(struct start_event) starts;
};

struct worst_case {
	u64 duration;
	struct start_event from; /* its `states` now hold the time spent in each during the pair */
	const char *key;
	struct episode episodes[EPISODES_SHOWN];
};

struct latency {
	struct report_run run;
	struct thread_history history;
	struct map pending;
	u64 unfinished; /* of those that began in the span */
	u64 doubtful;
	u64 unmatched;
	u64 counted_starts, counted_ends;
	struct histogram times;
	struct heat_map heat;
	struct worst_case worst[WORST_CASES];
};

/* The --by field's value, or else the thread. It is valid until the next call. */
static struct span key_of(struct latency *latency, const struct hit *hit)
{
	struct text *key = &latency->run.scratch;

	if (!hit->fields[0])
		return (struct span){ (const char *)&hit->thread, sizeof(hit->thread) };
	key->length = 0;
	value_write_bare(key, hit->event, hit->fields[0]);
	return (struct span){ key->bytes, key->length };
}

static void on_from(void *state, const struct hit *hit)
{
	struct latency *latency = state;
	struct open_starts *pending;
	struct start_event *opened;
	struct span key;

	if (!hit->selected)
		return;
	key = key_of(latency, hit);
	pending = map_enter(&latency->pending, key.bytes, key.size, sizeof(*pending));
	if (pending->starts.count == NESTING_MAX)
		vector_remove(&pending->starts, pending->starts.items);
	opened = vector_add(&pending->starts);
	*opened = (struct start_event){ hit->time, hit->thread };
	thread_history_states(&latency->history, hit->thread, hit, opened->states);
	latency->unfinished += hit->in_scope;
}

static void describe(struct latency *latency, const struct hit *hit, struct worst_case *bad)
{
	struct thread *thread = bad->from.thread;
	u64 states[STATE_COUNT], *spent = bad->from.states, known = 0;

	thread_history_states(&latency->history, thread, hit, states);
	for (enum thread_state state = STATE_RUNNING; state < STATE_COUNT; state++) {
		spent[state] = elapsed(spent[state], states[state]);
		known += spent[state];
		if (!thread->timed || !thread_is_traced(thread))
			spent[state] = NO_NUMBER;
	}
	spent[STATE_UNKNOWN] =
		spent[STATE_RUNNING] == NO_NUMBER ? NO_NUMBER : elapsed(known, bad->duration);
	thread_history_longest(&latency->history, thread, bad->from.time, hit->time, bad->episodes);
	bad->key = hit_value_name(hit, 0);
}

/* After a hole the two events may belong to different pairs, so they are left out. */
static void pair(struct latency *latency, const struct hit *hit, const struct start_event *opened)
{
	struct worst_case *bad;

	if (hit->fields[0] ? !no_hole_anywhere(latency->run.holes, opened->time) :
			     !no_hole_for_thread(latency->run.holes, hit->thread, opened->time)) {
		latency->doubtful += span_has(&hit->analysis->scope, hit->time);
		return;
	}
	if (!report_add_duration(&latency->run, &latency->times, &latency->heat, opened->time,
				 hit->time))
		return;
	if ((bad = worst_add(latency->worst, elapsed(opened->time, hit->time)))) {
		bad->from = *opened;
		describe(latency, hit, bad);
	}
}

static void on_to(void *state, const struct hit *hit)
{
	struct latency *latency = state;
	struct span key = key_of(latency, hit);
	struct open_starts *pending = map_find(&latency->pending, key.bytes, key.size);
	const struct start_event *opened;

	if (!pending && hit->in_scope)
		++*(no_hole_anywhere(latency->run.holes, hit->analysis->origin) ?
			    &latency->unmatched :
			    &latency->doubtful);
	if (!pending)
		return;
	opened = &pending->starts.items[--pending->starts.count];
	latency->unfinished -= span_has(&hit->analysis->scope, opened->time);
	pair(latency, hit, opened);
	if (!pending->starts.count) {
		free(pending->starts.items);
		map_remove(&latency->pending, pending);
	}
}

static const char *pairing_of(const char *const *values)
{
	return string_is(values[BY], "thread") ? NULL : values[BY];
}

/* The rows of starts have no tid, which tells them from those of ends if one event is both. */
static bool count(const char *const *values, struct count_plan *plan)
{
	const struct rule_kind *kind = RULE_KIND(TRACEPOINT);
	const char *from = values[FROM], *to = values[TO], *by = pairing_of(values);
	const char *equals = by ? strchr(by, '=') : NULL;
	autofree char *from_field =
		equals ? string_printf("%.*s", (int)(equals - by), by) : string_copy(by);

	if (!from || !to || strpbrk(from, " {!") || strpbrk(to, " {!") ||
	    !strchr(from, ':') != !strchr(to, ':'))
		return false;
	count_plan_add(plan, kind, from, NULL, COUNTS_HITS, "$ctx.pid", NULL);
	count_plan_add(plan, kind, to, NULL, COUNTS_HITS, "$ctx.pid,$ctx.tid", NULL);
	count_plan_add(plan, kind, from, NULL, COUNTS_TIME("pair", COUNT_START, .nests = true),
		       NULL, from_field);
	count_plan_add(plan, kind, to, NULL, COUNTS_TIME("pair", COUNT_END, .nests = true),
		       "$ctx.pid,$ctx.tid,$ctx.procname", equals ? equals + 1 : by);
	plan->is_risky = by;
	return true;
}

enum {
	PROCESS = TIMED_FIELD_COUNT,
	THREAD,
	THREAD_NAME,
};

static void add_counted_pairs(struct latency *latency, const struct hit *hit, struct thread *leader)
{
	struct thread *thread = counted_thread(hit, THREAD);
	struct many times = counted_times(hit, 0);
	struct worst_case *bad;

	thread_join(thread, process_get(hit->analysis, hit->host, 0, leader->tid));
	thread_rename(hit->analysis, thread, hit_text(hit, THREAD_NAME));
	histogram_add_many(hit->pool, &latency->times, times);
	worst_for_each(known, latency->worst)
		if (known->from.thread == thread && known->duration == times.max)
			return;
	if (!(bad = worst_add(latency->worst, times.max)))
		return;
	*bad = (struct worst_case){ times.max, { NO_NUMBER, thread }, "" };
	for (enum thread_state state = 0; state < STATE_COUNT; state++)
		bad->from.states[state] = NO_NUMBER;
}

static void on_row(void *state, const struct hit *hit)
{
	struct thread *leader = counted_thread(hit, PROCESS);
	struct latency *latency = state;

	if (!scope_has_thread(latency->run.scope, leader))
		return;
	if (hit->fields[THREAD_NAME])
		add_counted_pairs(latency, hit, leader);
	else
		*(hit->fields[THREAD] ? &latency->counted_ends : &latency->counted_starts) +=
			hit_integer(hit, 0);
}

static int start(void *state)
{
	struct latency *latency = state;
	struct analysis *analysis = latency->run.analysis;
	const char *const *values = latency->run.values;
	const char *by = pairing_of(values);
	const char *equals = by ? strchr(by, '=') : NULL, *to_field = equals ? equals + 1 : by;
	const char *from_field =
		equals ? analysis_name(analysis, (struct span){ by, equals - by }) : by;

	if (!values[FROM] || !values[TO])
		return fail(-EINVAL, "'latency' needs two events, as in --from shop:order --to "
				     "shop:ship --by id");
	latency->run.holes = hole_index_new(
		analysis, analysis_printf(analysis, "%s %s", values[FROM], values[TO]), NEED_PAIRS);
	pool_own_map(&analysis->pool, &latency->pending, cleanup_free);
	thread_history_listen(&latency->history, analysis);
	/* An event that matches both ends one pair before it starts the next. */
	analysis_listen(analysis, latency, HANDLE_ALL(values[TO], on_to, to_field),
			HANDLE_ALL(values[FROM], on_from, from_field));
	return trace_check_field(analysis->trace, values[FROM], from_field) ?:
		       trace_check_field(analysis->trace, values[TO], to_field);
}

/* Starts whose end a hole may hide. */
static u64 count_doubtful_starts(const struct latency *latency)
{
	u64 count = 0;

	map_for_each(struct open_starts, pending, &latency->pending)
		vector_for_each(opened, &pending->starts)
			count += span_has(latency->run.scope, opened->time) &&
				 !no_hole_anywhere(latency->run.holes, opened->time);
	return count;
}

static void conclude(void *state, struct answer *answer)
{
	struct latency *latency = state;
	const struct worst_case *worst = latency->worst;
	u64 doubtful = count_doubtful_starts(latency);
	autotext struct text trace = {};

	if (latency->run.scope->is_counted) {
		latency->unfinished = elapsed(latency->times.count, latency->counted_starts);
		latency->unmatched = elapsed(latency->times.count, latency->counted_ends);
	}
	latency->run.left_out = latency->doubtful + doubtful;
	answer_count(answer, "unfinished", latency->unfinished - doubtful);
	answer_count(answer, "unmatched", latency->unmatched);
	answer_finding(answer, "Pairs: %s. Starts with no end: %s. Ends with no start: %s.",
		       show_count(latency->times.count).text,
		       show_count(latency->unfinished - doubtful).text,
		       show_count(latency->unmatched).text);
	answer_histogram(answer, "latency", "Latency", CELL_DURATION, &latency->times);
	answer_heat_map(answer, "Latency", &latency->heat);
	answer_table(answer, "worst", "Worst cases", TABLE_SPARSE);
	worst_for_each(bad, worst) {
		autotext struct text episodes = {};

		episodes_write(latency->run.analysis, bad->episodes, &episodes);
		answer_row(answer, TIME_CELL("time", "TIME", bad->from.time),
			   DURATION_CELL("duration_ns", "TOOK", bad->duration),
			   THREAD_CELLS(bad->from.thread),
			   TEXT_CELL("key", "KEY", *bad->key ? bad->key : NULL),
			   STATE_CELLS(bad->from.thread, bad->from.states),
			   CELL("meanwhile", "MEANWHILE", CELL_LINES, .text = episodes.bytes));
	}
	scope_write(latency->run.analysis, false, &trace);
	if (worst->duration && latency->run.scope->is_counted)
		answer_finding(answer, "To see what happened in the worst cases, add --events.");
	else if (worst->duration)
		answer_finding(answer, "To see the worst case: wisp view%s --begin %llu --end %llu",
			       trace.bytes, worst->from.time, worst->from.time + worst->duration);
}

TABLE_ROW(report, latency) = {
	.name = "latency",
	.summary = "The time between any two events, and what happened in the worst cases.",
	.record = WORDS("-u", "*", SCHEDULE_RECORD, INTERRUPT_RECORD, "--syscall"),
	.count = count,
	.parameters = {
		[FROM] = { "from", "EVENT", "the event that starts the clock" },
		[TO] = { "to", "EVENT", "the event that stops it" },
		[BY] = { "by", "FIELD[=FIELD]", "pair them by this field, not by thread" },
	},
	.graph = GRAPH_HEAT_MAP,
	.filters = true,
	.only_asked = true,
	.size = sizeof(struct latency),
	.row_handlers = HANDLERS(HANDLE_ALL("count:*", on_row, TIMED_FIELDS, "pid", "tid", "procname")),
	.start = start,
	.conclude = conclude,
};
