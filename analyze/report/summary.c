// SPDX-License-Identifier: MIT
/* `summary`: what a trace has, what it lacks, and which threads are busiest. */
#include "analyze/report.h"
#include "common/base/order.h"

struct activity {
	u64 events;
	u64 running;
	u64 unknown;
	const struct thread *thread;
};

struct summary {
	struct report_run run;
	struct map by_name; /* u64 */
	struct map by_thread;
	struct activity *latest;
	u64 events;
};

static struct activity *activity_of(struct summary *summary, const struct thread *thread)
{
	if (!summary->latest || summary->latest->thread != thread) {
		summary->latest = pool_map_get(summary->run.pool, &summary->by_thread, thread,
					       struct activity);
		summary->latest->thread = thread;
	}
	return summary->latest;
}

static void on_event(void *state, const struct hit *hit)
{
	struct summary *summary = state;
	const char *name = hit->event->class->name;

	if (!*hit->class_data)
		*hit->class_data = pool_map_get_string(hit->pool, &summary->by_name, name, u64);
	++*(u64 *)*hit->class_data;
	activity_of(summary, hit->thread)->events++;
	summary->events++;
}

static void on_interval(void *summary, const struct interval *interval)
{
	struct activity *activity;

	/* Even without wake-ups, a blocked thread is known not to be running. */
	if (interval->left_as > STATE_RUNNING)
		return;
	activity = activity_of(summary, interval->thread);
	*(interval->state ? &activity->running : &activity->unknown) +=
		interval->end - interval->begin;
}

/* With scheduler events, do not seek: threads' names and states need events outside the span. */
static int start(void *state)
{
	struct summary *summary = state;
	struct analysis *analysis = summary->run.analysis;
	struct trace *trace = analysis->trace;

	if (trace_find_class(trace, "sched_switch sched_process_*")) {
		trace->options.begin = 0;
		trace->options.end = ~0ULL;
	} else if (analysis->scope.begin) {
		analysis->origin = trace_first_time(trace);
	}
	return 0;
}

static void emit_facts(struct summary *summary, struct answer *answer)
{
	const struct analysis *analysis = summary->run.analysis;
	const struct trace *trace = analysis->trace;
	u64 begin = analysis_begin(analysis);
	u64 end = trace->stopped ? analysis->scope.end : analysis_end(analysis);
	bool is_empty = !analysis->origin && !summary->events;
	struct shown date = show_local_time("%F %T %Z", begin);
	autotext struct text hosts = {};

	vector_for_each(host, &trace->hosts)
		list_cell_add(&hosts, span_of(*host));
	answer_fact(answer, TEXT_CELL("trace", "trace", trace->name));
	answer_fact(answer, CELL("hosts", "hosts", CELL_WORDS, .text = text_string(&hosts)));
	answer_fact(answer, TEXT_CELL(NULL, "began", is_empty ? NULL : date.text));
	answer_fact(answer, TIME_CELL("begin", NULL, is_empty ? NO_NUMBER : begin));
	answer_fact(answer, TIME_CELL("end", NULL, is_empty ? NO_NUMBER : end));
	answer_fact(answer,
		    DURATION_CELL("duration_ns", "duration", is_empty ? 0 : elapsed(begin, end)));
	answer_fact(answer, SIZE_CELL("bytes", "size", trace->size));
	answer_fact(answer, COUNT_CELL("events", "events", summary->events));
	answer_fact(answer, COUNT_CELL(NULL, "lost", trace->lost));
	if (trace->gaps)
		answer_fact(answer, COUNT_CELL(NULL, "gaps", trace->gaps));
}

static void emit_threads(struct summary *summary, struct answer *answer)
{
	bool timed = trace_find_class(summary->run.analysis->trace, "sched_switch");
	size_t order =
		timed ? offsetof(struct activity, running) : offsetof(struct activity, events);

	answer_table(answer, "threads", "Busiest threads", TABLE_RANKED | TABLE_SPARSE);
	ranked_for_each(struct activity, each, map_rank(&summary->by_thread, order))
		if (each->thread->tid != NO_ID)
			answer_row(
				answer, THREAD_CELLS(each->thread),
				COUNT_CELL("events", "EVENTS", each->events),
				DURATION_CELL("running_ns", "ON CPU", each->running ?: NO_NUMBER),
				DURATION_CELL("unknown_ns", "UNKNOWN", each->unknown ?: NO_NUMBER));
}

static void emit_reports(const struct analysis *analysis, struct answer *answer)
{
	autotext struct text names = {};

	table_for_each(report, report)
		if (report->needs[0] && !report_check_events(report, analysis))
			list_cell_add(&names, span_of(report->name));
	answer_fact(answer, CELL("reports", names.length ? "reports" : NULL, CELL_WORDS,
				 .text = text_string(&names)));
}

/* Names the most frequent event, skipping the tracer's own state dumps and symbols. */
static void emit_commonest(const struct summary *summary, u64 **counts, struct answer *answer)
{
	while (*counts && names_match("*statedump* symbols:*", map_key(*counts).bytes))
		counts++;
	if (*counts)
		answer_finding(answer, "%s events; %s of them are %s.",
			       show_count(summary->events).text, show_count(**counts).text,
			       map_key(*counts).bytes);
}

/* Largest first. A gap, whose count is 0, may be of any size and so comes first. */
static int compare_losses(const void *left, const void *right)
{
	const struct trace_hole *a = left, *b = right;

	return order_of(b->events - 1, a->events - 1) ?: order_of(a->begin, b->begin);
}

static void emit_losses(const struct trace *trace, struct answer *answer)
{
	size_t count = trace->losses.count;
	autofree struct trace_hole *losses =
		count ? copy_of(trace->losses.items, count * sizeof(*losses)) : NULL;

	if (answer->top && answer->top < count)
		qsort(losses, count, sizeof(*losses), compare_losses);
	answer_table(answer, "losses", "Losses", TABLE_RANKED);
	for (size_t i = 0; i < count; i++)
		answer_row(answer, TIME_CELL("begin", "FROM", losses[i].begin),
			   TIME_CELL("end", "TO", losses[i].end),
			   ID_CELL("cpu", "CPU", losses[i].cpu),
			   COUNT_CELL("events", "EVENTS", losses[i].events ?: NO_NUMBER),
			   TEXT_CELL("folder", "IN", losses[i].schema->folder));
}

static void emit_restriction(const struct analysis *analysis, const struct schema *schema,
			     u64 begin, u64 end, const char *kind, const char *detail,
			     struct answer *answer)
{
	answer_row(answer, TIME_CELL("begin", "FROM", max(begin, analysis_begin(analysis))),
		   TIME_CELL("end", "TO", min(end, analysis_end(analysis))),
		   TEXT_CELL("folder", "IN", schema->folder), TEXT_CELL("kind", "WHY", kind),
		   TEXT_CELL("detail", "DETAIL", detail));
}

static void emit_period(const struct analysis *analysis, const struct period *period,
			struct answer *answer)
{
	const struct schema *schema = period->subtrace->schema;
	autofree char *tracked = json_dumps(period->tracker, 0);
	const json_t *rule;
	size_t i;

	if (period_is_pause(period))
		emit_restriction(analysis, schema, period->begin, period->end, "pause", NULL,
				 answer);
	else if (tracked)
		emit_restriction(analysis, schema, period->begin, period->end, "tracker", tracked,
				 answer);
	json_array_foreach(period->rules, i, rule) {
		const char *filter = json_get_string(rule, "filter");
		autofree char *detail =
			filter ? string_printf("%s where %s", json_get_string(rule, "events") ?: "",
					       filter) :
				 NULL;

		if (filter)
			emit_restriction(analysis, schema, period->begin, period->end, "filter",
					 detail, answer);
	}
}

static void conclude(void *state, struct answer *answer)
{
	struct summary *summary = state;
	const struct analysis *analysis = summary->run.analysis;
	const struct trace *trace = analysis->trace;
	autofree u64 **counts = map_rank(&summary->by_name, 0);

	if (answer->findings)
		emit_commonest(summary, counts, answer);
	emit_facts(summary, answer);
	emit_reports(analysis, answer);
	answer_table(answer, "by_event", "Events", TABLE_RANKED | TABLE_AS_OBJECT);
	for (u64 **count = counts; *count; count++)
		answer_row(answer, TEXT_CELL("name", "EVENT", map_key(*count).bytes),
			   COUNT_CELL("count", "COUNT", **count),
			   PERCENT_CELL("share", "SHARE", (double)**count / summary->events));
	emit_threads(summary, answer);
	emit_losses(trace, answer);
	answer_table(answer, "restrictions", "What else the trace lacks", TABLE_RANKED);
	vector_for_each(subtrace, &analysis->hole_queue.coverage.subtraces)
		vector_for_each(period, &(*subtrace)->periods)
			if (analysis_meets(analysis, period))
				emit_period(analysis, period, answer);
	vector_for_each(hole, &analysis->hole_queue.unstored) {
		autofree char *cpu = string_printf("CPU %u", hole->cpu);

		emit_restriction(analysis, hole->schema, hole->begin, hole->end, "not stored",
				 hole->cpu == ALL_CPUS ? NULL : cpu, answer);
	}
	answer_table(answer, "damage", NULL, TABLE_PLAIN);
	vector_for_each(damage, &trace->damages)
		answer_row(answer, TEXT_CELL("file", NULL, damage->path),
			   INTEGER_CELL("offset", NULL, damage->offset),
			   TEXT_CELL("cause", NULL, damage->cause));
}

TABLE_ROW(report, summary) = {
	.name = "summary",
	.summary = "What is here, what was lost, and who is busiest.",
	.seeks = true,
	.filters = true,
	.size = sizeof(struct summary),
	.handlers = HANDLERS(HANDLE_IN_SCOPE("*", on_event)),
	.on_interval = on_interval,
	.start = start,
	.conclude = conclude,
};
