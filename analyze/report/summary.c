// SPDX-License-Identifier: MIT
/* What is in a trace, what was lost, and who is busiest. */
#include "analyze/report.h"
#include "common/base/order.h"

struct activity {
	u64 events;
	u64 running;
	u64 unknown;
	const struct thread *thread;
};

struct summary {
	struct inquiry inquiry;
	struct map by_name; /* u64 */
	struct map by_thread;
	struct activity *latest;
	u64 events;
};

static struct activity *activity_of(struct summary *summary, const struct thread *thread)
{
	if (!summary->latest || summary->latest->thread != thread) {
		summary->latest = pool_map_get(summary->inquiry.pool, &summary->by_thread, thread,
					       struct activity);
		summary->latest->thread = thread;
	}
	return summary->latest;
}

static void take_event(void *state, const struct hit *hit)
{
	struct summary *summary = state;
	const char *name = hit->event->class->name;

	if (!*hit->memo)
		*hit->memo = pool_map_enter(hit->pool, &summary->by_name, name, strlen(name),
					    sizeof(u64));
	++*(u64 *)*hit->memo;
	activity_of(summary, hit->thread)->events++;
	summary->events++;
}

static void take_interval(void *summary, const struct interval *interval)
{
	struct activity *activity;

	/* Without wake-ups, a wait is of an unknown kind, but it is known not to be on a CPU. */
	if (interval->left_as > STATE_RUNNING)
		return;
	activity = activity_of(summary, interval->thread);
	*(interval->state ? &activity->running : &activity->unknown) +=
		interval->end - interval->begin;
}

/* Who a thread is, and what it is doing at the span's edges, is known only from beyond them. */
static int start(void *state)
{
	struct summary *summary = state;
	struct analysis *analysis = summary->inquiry.analysis;
	struct trace *trace = analysis->trace;

	if (trace_find_class(trace, "sched_switch sched_process_*")) {
		trace->options.begin = 0;
		trace->options.end = ~0ULL;
	} else if (analysis->scope.begin) {
		analysis->origin = trace_first_time(trace);
	}
	return 0;
}

static void say_facts(struct summary *summary, struct answer *answer)
{
	const struct analysis *analysis = summary->inquiry.analysis;
	const struct trace *trace = analysis->trace;
	u64 begin = analysis_begin(analysis);
	u64 end = trace->stopped ? analysis->scope.end : analysis_end(analysis);
	bool is_empty = !analysis->origin && !summary->events;
	struct tm local = local_time(begin);
	autotext struct text hosts = {};
	char date[64] = "-";

	vector_for_each(host, &trace->hosts)
		lines_add(&hosts, span_of(*host));
	if (!is_empty)
		strftime(date, sizeof(date), "%F %T %Z", &local);
	answer_fact(answer, "trace", "trace", CELL_TEXT, (union cell){ .text = trace->name });
	answer_fact(answer, "hosts", "hosts", CELL_WORDS,
		    (union cell){ .text = text_string(&hosts) });
	answer_fact(answer, NULL, "began", CELL_TEXT, (union cell){ .text = date });
	answer_fact(answer, "begin", NULL, CELL_TIME, (union cell){ is_empty ? NO_NUMBER : begin });
	answer_fact(answer, "end", NULL, CELL_TIME, (union cell){ is_empty ? NO_NUMBER : end });
	answer_fact(answer, "duration_ns", "duration", CELL_DURATION,
		    (union cell){ is_empty ? 0 : elapsed(begin, end) });
	answer_fact(answer, "bytes", "size", CELL_SIZE, (union cell){ trace->size });
	answer_fact(answer, "events", "events", CELL_COUNT, (union cell){ summary->events });
	answer_fact(answer, NULL, "lost", CELL_COUNT, (union cell){ trace->lost });
	if (trace->gaps)
		answer_fact(answer, NULL, "gaps", CELL_COUNT, (union cell){ trace->gaps });
}

static void say_threads(struct summary *summary, struct answer *answer)
{
	bool timed = trace_find_class(summary->inquiry.analysis->trace, "sched_switch");
	autofree struct activity **ranked =
		timed ? map_ranked(&summary->by_thread, struct activity, running) :
			map_ranked(&summary->by_thread, struct activity, events);

	answer_table(answer, "threads", "Busiest threads", TABLE_RANKED | TABLE_SPARSE,
		     THREAD_COLUMNS, { "events", "EVENTS", CELL_COUNT },
		     { "running_ns", "ON CPU", CELL_DURATION },
		     { "unknown_ns", "UNKNOWN", CELL_DURATION });
	for (struct activity **each = ranked; *each; each++)
		if ((*each)->thread->tid != NO_ID)
			answer_row(answer, THREAD_CELLS((*each)->thread), { (*each)->events },
				   { (*each)->running ?: NO_NUMBER },
				   { (*each)->unknown ?: NO_NUMBER });
}

static void say_reports(const struct analysis *analysis, struct answer *answer)
{
	autotext struct text names = {};

	table_for_each(report, report)
		if (report->needs[0] && !report_check_events(report, analysis))
			lines_add(&names, span_of(report->name));
	answer_fact(answer, "reports", names.length ? "reports" : NULL, CELL_WORDS,
		    (union cell){ .text = text_string(&names) });
}

/* What the tracer adds about the machine and its symbols is no news. */
static void say_commonest(const struct summary *summary, u64 **counts, struct answer *answer)
{
	while (*counts && names_match("*statedump* symbols:*", map_key(*counts).bytes))
		counts++;
	if (*counts)
		answer_finding(answer, "%s events; %s of them are %s.",
			       show_count(summary->events).text, show_count(**counts).text,
			       map_key(*counts).bytes);
}

/* A gap may be of any size. */
static int compare_losses(const void *left, const void *right)
{
	const struct hole *a = left, *b = right;

	return order_of(b->events - 1, a->events - 1) ?: order_of(a->begin, b->begin);
}

static void say_losses(const struct trace *trace, struct answer *answer)
{
	size_t count = trace->losses.count;
	autofree struct hole *losses =
		count ? copy_of(trace->losses.items, count * sizeof(*losses)) : NULL;

	if (answer->top && answer->top < count)
		qsort(losses, count, sizeof(*losses), compare_losses);
	answer_table(answer, "losses", "Losses", TABLE_RANKED, { "begin", "FROM", CELL_TIME },
		     { "end", "TO", CELL_TIME }, { "cpu", "CPU", CELL_ID },
		     { "events", "EVENTS", CELL_COUNT }, { "folder", "IN", CELL_TEXT });
	for (size_t i = 0; i < count; i++)
		answer_row(answer, { losses[i].begin }, { losses[i].end }, ID_CELL(losses[i].cpu),
			   { losses[i].events ?: NO_NUMBER }, { .text = losses[i].schema->folder });
}

static void say_restriction(const struct analysis *analysis, const struct schema *schema, u64 begin,
			    u64 end, const char *kind, const char *detail, struct answer *answer)
{
	answer_row(answer, { max(begin, analysis_begin(analysis)) },
		   { min(end, analysis_end(analysis)) }, { .text = schema->folder },
		   { .text = kind }, { .text = detail });
}

static void say_period(const struct analysis *analysis, const struct period *period,
		       struct answer *answer)
{
	const struct schema *schema = period->subtrace->schema;
	autofree char *tracked = json_dumps(period->tracker, 0);
	const json_t *rule;
	size_t i;

	if (period_is_pause(period))
		say_restriction(analysis, schema, period->begin, period->end, "pause", NULL,
				answer);
	else if (tracked)
		say_restriction(analysis, schema, period->begin, period->end, "tracker", tracked,
				answer);
	json_array_foreach(period->rules, i, rule) {
		const char *filter = json_get_string(rule, "filter");
		autofree char *detail =
			filter ? string_printf("%s where %s", json_get_string(rule, "events") ?: "",
					       filter) :
				 NULL;

		if (filter)
			say_restriction(analysis, schema, period->begin, period->end, "filter",
					detail, answer);
	}
}

static void conclude(void *state, struct answer *answer)
{
	struct summary *summary = state;
	const struct analysis *analysis = summary->inquiry.analysis;
	const struct trace *trace = analysis->trace;
	autofree u64 **counts = map_rank(&summary->by_name, 0);

	if (answer->findings)
		say_commonest(summary, counts, answer);
	say_facts(summary, answer);
	say_reports(analysis, answer);
	answer_table(answer, "by_event", "Events", TABLE_RANKED | TABLE_AS_OBJECT,
		     { "name", "EVENT", CELL_TEXT }, { "count", "COUNT", CELL_COUNT },
		     { "share", "SHARE", CELL_PERCENT });
	for (u64 **count = counts; *count; count++)
		answer_row(answer, { .text = map_key(*count).bytes }, { **count },
			   { .real = (double)**count / summary->events });
	say_threads(summary, answer);
	say_losses(trace, answer);
	answer_table(answer, "restrictions", "What else the trace lacks", TABLE_RANKED,
		     { "begin", "FROM", CELL_TIME }, { "end", "TO", CELL_TIME },
		     { "folder", "IN", CELL_TEXT }, { "kind", "WHY", CELL_TEXT },
		     { "detail", "DETAIL", CELL_TEXT });
	vector_for_each(subtrace, &analysis->sights.coverage.subtraces)
		vector_for_each(period, &(*subtrace)->periods)
			if (analysis_meets(analysis, period))
				say_period(analysis, period, answer);
	vector_for_each(hole, &analysis->sights.unstored) {
		autofree char *cpu = string_printf("CPU %u", hole->cpu);

		say_restriction(analysis, hole->schema, hole->begin, hole->end, "not stored",
				hole->cpu == ALL_CPUS ? NULL : cpu, answer);
	}
	answer_table(answer, "damage", NULL, TABLE_PLAIN, { "file", NULL, CELL_TEXT },
		     { "offset", NULL, CELL_ID }, { "cause", NULL, CELL_TEXT });
	vector_for_each(damage, &trace->damages)
		answer_row(answer, { .text = damage->path }, { damage->offset },
			   { .text = damage->cause });
}

TABLE_ROW(report, summary) = {
	.name = "summary",
	.summary = "What is here, what was lost, and who is busiest.",
	.seeks = true,
	.filters = true,
	.size = sizeof(struct summary),
	.handlers = HANDLERS({ "*", take_event }),
	.on_interval = take_interval,
	.start = start,
	.conclude = conclude,
};
