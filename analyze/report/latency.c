// SPDX-License-Identifier: MIT
/*
 * The time between any two events. A --to ends the latest open --from of its thread, or of the same
 * field value, so pairs may nest. For the worst cases it keeps what the first thread did meanwhile.
 */
#include "analyze/model/meanwhile.h"
#include "analyze/report.h"
#include "analyze/tally/latencies.h"
#include "analyze/write/value.h"

#define NESTING_MAX 256

enum {
	FROM,
	TO,
	BY,
};

struct opened {
	u64 time;
	struct thread *thread;
	u64 states[STATE_COUNT];
};

struct pending {
	VECTOR(struct opened) starts;
};

struct bad_case {
	u64 duration;
	struct opened from; /* whose states have become the time spent in each */
	char key[64];
	struct episode episodes[EPISODES_SHOWN];
};

struct latency {
	struct inquiry inquiry;
	struct handler handlers[3];
	struct meanwhile meanwhile;
	struct map pending;
	struct text key;
	u64 started;
	u64 unmatched;
	struct histogram times;
	struct heat_map heat;
	struct bad_case worst[WORST_CASES];
};

static const struct table worst_table = {
	"worst",
	"Worst cases",
	COLUMNS({ "time", "TIME", CELL_TIME }, { "duration_ns", "TOOK", CELL_DURATION },
		THREAD_COLUMNS, { "key", "KEY", CELL_TEXT }, STATE_COLUMNS,
		{ "meanwhile", "MEANWHILE", CELL_LINES }),
	.sparse = true,
};

static void make_key(struct latency *latency, const struct hit *hit)
{
	latency->key.length = 0;
	if (hit->fields[0])
		value_write_bare(&latency->key, hit->event, hit->fields[0]);
	else
		text_add(&latency->key, &hit->thread->index, sizeof(hit->thread->index));
}

static void take_from(void *state, const struct hit *hit)
{
	struct latency *latency = state;
	struct pending *pending;
	struct opened *opened;

	make_key(latency, hit);
	pending = map_enter(&latency->pending, latency->key.bytes, latency->key.length,
			    sizeof(*pending));
	if (pending->starts.count == NESTING_MAX)
		memmove(pending->starts.items, pending->starts.items + 1,
			--pending->starts.count * sizeof(*opened));
	opened = vector_add(&pending->starts);
	*opened = (struct opened){ hit->time, hit->thread };
	meanwhile_states(&latency->meanwhile, hit->thread, hit->time, opened->states);
	latency->started++;
}

static void describe(struct latency *latency, const struct hit *hit, struct bad_case *bad)
{
	u64 states[STATE_COUNT];

	meanwhile_states(&latency->meanwhile, bad->from.thread, hit->time, states);
	for (int i = 0; i < STATE_COUNT; i++)
		bad->from.states[i] = bad->from.thread->entered ?
					      elapsed(bad->from.states[i], states[i]) :
					      NO_NUMBER;
	meanwhile_longest(&latency->meanwhile, bad->from.thread, bad->from.time, hit->time,
			  bad->episodes);
	if (hit->fields[0])
		snprintf(bad->key, sizeof(bad->key), "%s", latency->key.bytes);
}

static void take_to(void *state, const struct hit *hit)
{
	struct latency *latency = state;
	const struct opened *opened;
	struct pending *pending;
	struct bad_case *bad;
	u64 duration;

	if (hit->time > hit->analysis->scope.end)
		return;
	make_key(latency, hit);
	pending = map_find(&latency->pending, latency->key.bytes, latency->key.length);
	latency->unmatched += !pending && hit->wanted;
	if (!pending)
		return;
	opened = &pending->starts.items[--pending->starts.count];
	duration = elapsed(opened->time, hit->time);
	histogram_add(&latency->times, duration);
	heat_map_add(&latency->heat, hit->time, duration);
	if ((bad = worst_add(latency->worst, duration))) {
		bad->from = *opened;
		describe(latency, hit, bad);
	}
	if (!pending->starts.count) {
		free(pending->starts.items);
		map_remove(&latency->pending, pending);
	}
}

static int start(void *state)
{
	struct latency *latency = state;
	struct analysis *analysis = latency->inquiry.analysis;
	const char *const *values = latency->inquiry.values;
	const char *by = string_is(values[BY], "thread") ? NULL : values[BY];
	const char *second = by ? strchr(by, '=') : NULL;

	if (!values[FROM] || !values[TO])
		return fail(-EINVAL, "'latency' needs two events, as in --from shop:order --to "
				     "shop:ship --by id");
	/* An event that is both ends one pair before it starts the next. */
	latency->handlers[0] =
		(struct handler){ values[TO], take_to, { second ? second + 1 : by }, true };
	latency->handlers[1] = (struct handler){
		values[FROM],
		take_from,
		{ second ? analysis_name(analysis, (struct span){ by, second - by }) : by }
	};
	meanwhile_listen(&latency->meanwhile, analysis);
	analysis_listen(analysis, latency->handlers, latency);
	return trace_check_field(analysis->trace, values[FROM], latency->handlers[1].fields[0]) ?:
		       trace_check_field(analysis->trace, values[TO],
					 latency->handlers[0].fields[0]);
}

static void conclude(void *state, struct answer *answer)
{
	struct latency *latency = state;
	const struct bad_case *worst = latency->worst;

	answer_count(answer, "unfinished", latency->started - latency->times.count);
	answer_count(answer, "unmatched", latency->unmatched);
	answer_finding(answer, "Pairs: %s. Starts with no end: %s. Ends with no start: %s.",
		       show_count(latency->times.count).text,
		       show_count(latency->started - latency->times.count).text,
		       show_count(latency->unmatched).text);
	answer_histogram(answer, "latency", "Latency", CELL_DURATION, &latency->times);
	answer_heat_map(answer, "Latency", &latency->heat);
	answer_table(answer, &worst_table);
	for (const struct bad_case *bad = worst; bad < worst + WORST_CASES && bad->duration;
	     bad++) {
		autotext struct text episodes = {};

		episodes_write(latency->inquiry.analysis, bad->episodes, &episodes);
		answer_row(answer, { bad->from.time }, { bad->duration },
			   THREAD_CELLS(bad->from.thread), { .text = *bad->key ? bad->key : NULL },
			   STATE_CELLS(bad->from.states), { .text = episodes.bytes });
	}
	if (worst->duration)
		answer_finding(answer,
			       "To see the worst case: wisp view %s --begin %llu --end %llu",
			       latency->inquiry.analysis->trace->name, worst->from.time,
			       worst->from.time + worst->duration);
}

static void stop(void *state)
{
	struct latency *latency = state;

	map_for_each(struct pending, pending, &latency->pending)
		free(pending->starts.items);
	map_free(&latency->pending);
	meanwhile_free(&latency->meanwhile);
	histogram_free(&latency->times);
	text_free(&latency->key);
}

TABLE_ROW(report, latency) = {
	.name = "latency",
	.summary = "The time between any two events, and what happened in the worst cases.",
	.record = WORDS("-u", "*", SCHEDULE_RECORD, "--syscall"),
	.parameters = {
		[FROM] = { "from", "EVENT", "the event that starts the clock" },
		[TO] = { "to", "EVENT", "the event that stops it" },
		[BY] = { "by", "FIELD[=FIELD]", "pair them by this field, not by thread" },
	},
	.picture = PICTURE_HEAT_MAP,
	.filters = true,
	.only_asked = true,
	.size = sizeof(struct latency),
	.start = start,
	.conclude = conclude,
	.stop = stop,
};
