// SPDX-License-Identifier: MIT
/* The source of profile:sample: stacks taken by the clock, or at every Nth event of a counter. */
#include "common/base/error.h"
#include "common/base/units.h"
#include "common/model/perf_counter.h"
#include "consumerd/capture/recorder.h"
#include "consumerd/session/budget.h"
#include "consumerd/source/source.h"

#define HERTZ_MAX 10000
#define CLOCK_PERIOD_MIN 10000 /* nanoseconds; the kernel lengthens a shorter one unasked */
#define STACK_BYTES (60 * KIB) /* a whole sample is at most 64 KiB */

/* A sample's fields. */
struct sampling {
	u8 counter;
	u64 period;
} __packed;

/* The perf event of one rule. */
struct profile_event {
	struct evsel evsel;
	struct profile_feed *feed;
	const struct rule *rule;
	struct sampling sampling;
	struct recorder_filters filters;
	bool needs_owner;
};

struct profile_feed {
	struct recorder recorder; /* from the first start */
	const struct ctf_schema *schema;
	struct evlist evlist;
	VECTOR(struct profile_event *) events;
};

static int parse_rate(const char *text, struct sampling *sampling)
{
	u64 hertz;

	if (parse_number(text, HERTZ_MAX, &hertz) || !hertz)
		return fail(-EINVAL, "'%s' is not a rate; give 1 to %d samples a second", text,
			    HERTZ_MAX);
	*sampling = (struct sampling){ 0, SECOND / hertz };
	return 0;
}

static bool is_clock(const struct perf_counter *counter)
{
	return counter->type == PERF_TYPE_SOFTWARE && (counter->config == PERF_COUNT_SW_CPU_CLOCK ||
						       counter->config == PERF_COUNT_SW_TASK_CLOCK);
}

/* HZ, COUNTER or COUNTER:N. */
static int parse_sampling(const char *text, struct sampling *sampling)
{
	const char *colon = strchrnul(text, ':');
	autofree char *name = strndup(text, colon - text);
	int counter;
	u64 period;

	if (*text && strchr("-0123456789", *text))
		return parse_rate(text, sampling);
	counter = *text ? perf_counter_find(name) : 0;
	if (counter < 0)
		return counter;
	period = perf_counters[counter].period;
	if (*colon && (parse_number(colon + 1, INT64_MAX, &period) || !period))
		return fail(-EINVAL, "'%s' is not a period; write %s:%llu", colon + 1, name,
			    perf_counters[counter].period);
	if (is_clock(&perf_counters[counter]) && period < CLOCK_PERIOD_MIN)
		return fail(-EINVAL,
			    "'%s' is too short a period for %s; give %d nanoseconds or more",
			    colon + 1, name, CLOCK_PERIOD_MIN);
	*sampling = (struct sampling){ counter, period };
	return 0;
}

static bool take_sample(struct evsel *evsel, struct perf_sample *sample)
{
	struct profile_event *event = container_of(evsel, struct profile_event, evsel);
	struct origin origin = { sample->context, .stack = stack_copy_take(&sample->rest) };
	struct cursor fields = cursor_over(&event->sampling, sizeof(event->sampling));
	const struct sample_context *context = &sample->context;
	struct task thread;

	if (sample->rest.failed || context->pid == ~0U)
		return true;
	thread = *sample_task(context, context->tid);
	if (thread.waiting)
		return true;
	origin.procname = thread.name;
	/* The first is a marker, which says that they are the kernel's. */
	origin.kernel_frames = sample->callchain + 1;
	origin.kernel_depth = sample->callchain_size - !!sample->callchain_size;
	if (event->needs_owner) /* a sample does not say whose it is */
		tasks_find_owner(context->group->tasks.tasks, context->pid, context->perf_time,
				 &origin.uid, &origin.gid);
	if (recorder_filters_pass(&event->filters, &origin, fields))
		recorder_write(&event->feed->recorder, &origin, 0, fields);
	return true;
}

static void note_overflow(struct evlist *evlist, u64 begin, u64 end)
{
	struct session *session = evlist->target->session;

	session_note(session, "%s", session_set_loss(session, LOSS_SAMPLES, 0));
}

/* Samples of that time may have stale names and mappings, which a filter may have gone by. */
static void mark_lost_sideband(struct task_observer *observer, u64 begin, u64 end, bool missed_fork)
{
	struct evlist *evlist = container_of(observer, struct evlist, observer);

	if (!evlist->enabled)
		return;
	evlist_mark_gap(evlist, BUFFER_EVERY_CPU, begin, end);
	session_note(evlist->target->session,
		     "a full ring may have hidden new programs; the trace marks the gap");
}

static bool may_sample_kernel(void)
{
	struct perf_event_attr attributes = { PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY };
	autoclose int fd = perf_open(&attributes, 0, -1, "the kernel");

	return fd >= 0;
}

static int open_recorder(struct profile_feed *state, struct feed *feed)
{
	static const char *const contexts[] = {
		"pid", "tid", "procname", "callstack_kernel", "callstack_user", NULL
	};
	struct ctf_schema *schema;
	struct ctf_field *counter;
	int error = recorder_open(&state->recorder, feed->channel, "profile", contexts);

	if (error)
		return error;
	/* This takes longer than a ring lasts at the highest rate. */
	if (may_sample_kernel())
		kernel_symbols_load(&feed->target->kernel_symbols);
	state->schema = schema = ctf_schema_new("profile:sample");
	counter = ctf_add_scalar(schema, "counter", 1);
	for (size_t i = 0; i < PERF_COUNTERS; i++)
		ctf_add_label(counter, perf_counters[i].name, i, i);
	ctf_add_scalar(schema, "period", 8);
	return buffer_declare(state->recorder.buffer, 0, schema);
}

static int open_event(struct evlist *evlist, struct profile_event *event)
{
	const struct perf_counter *counter = &perf_counters[event->sampling.counter];
	struct perf_event_attr *attributes = &event->evsel.attributes;
	int error;

	event->evsel = (struct evsel){
		{ counter->type, .config = counter->config, .sample_period = event->sampling.period,
		  .sample_type = PERF_SAMPLE_CALLCHAIN, .disabled = 1,
		  .exclude_idle = counter == perf_counters, .exclude_callchain_user = 1 },
		counter->name,
		.per_thread = evlist->target->pid,
		.take = take_sample,
	};
	stacks_ask_copy(attributes, STACK_BYTES);
	error = evlist_add(evlist, &event->evsel);
	if (error == -EACCES) {
		attributes->exclude_kernel = attributes->exclude_hv = 1;
		attributes->exclude_callchain_kernel = 1;
		error = evlist_add(evlist, &event->evsel);
		if (!error)
			session_note(evlist->target->session,
				     "the profile leaves out time in the kernel, which needs root");
	}
	return perf_counter_explain(counter, error);
}

static void drop_event(struct profile_feed *state, struct profile_event **event)
{
	evlist_remove(&state->evlist, &(*event)->evsel);
	recorder_filters_free(&(*event)->filters);
	free(*event);
	vector_remove(&state->events, event);
}

static int run_rule(struct feed *feed, const struct rule *rule)
{
	struct profile_feed *state = feed->state;
	autofree struct wisp_filter *filter = NULL;
	struct profile_event *event = NULL;
	int error = recorder_filter(feed->channel, rule, &filter);

	vector_for_each(known, &state->events)
		event = (*known)->rule == rule ? *known : event;
	if (!error && !event) {
		event = copy_of(&(struct profile_event){ .feed = state, rule }, sizeof(*event));
		*vector_add(&state->events) = event;
		error = parse_sampling(rule->pattern, &event->sampling) ?:
				open_event(&state->evlist, event);
		if (error)
			drop_event(state, &state->events.items[state->events.count - 1]);
	}
	if (error)
		return error;
	recorder_filters_free(&event->filters);
	recorder_filters_add(&event->filters, filter, state->schema);
	event->needs_owner = recorder_needs_owner(&state->recorder, &event->filters);
	feed->target->tasks.wants_owners |= event->needs_owner;
	return 0;
}

static int apply_rules(struct feed *feed, bool running)
{
	struct profile_feed *state = feed->state;
	READER_GUARD(&feed->target->reader);
	int error = recorder_check(&state->recorder);

	if (!state->evlist.target) {
		state->evlist = (struct evlist){
			state->recorder.buffer, budget_staging_ring(feed->channel, STAGING_PROFILE),
			.overflowed = note_overflow, .observer.lost = mark_lost_sideband
		};
		error = error ?: evlist_open(&state->evlist, feed->target, "profile");
	}
	if (!state->evlist.target)
		return error;
	perf_reader_flush(&feed->target->reader); /* waiting samples came under the old filters */
	evlist_enable(&state->evlist, running);
	for (size_t i = state->events.count; i--;)
		if (!running || !state->events.items[i]->rule->enabled)
			drop_event(state, &state->events.items[i]);
	vector_for_each(rule, &feed->channel->rules)
		if (!error && running && feed_wants(feed, *rule))
			error = run_rule(feed, *rule);
	return error;
}

static int update(struct feed *feed)
{
	struct profile_feed *state = feed->state ?: (feed->state = zalloc(sizeof(*state)));
	bool running = channel_running(feed->channel);
	int error = 0;

	vector_for_each(rule, &feed->channel->rules)
		if (!error && feed_wants(feed, *rule))
			error = parse_sampling((*rule)->pattern, &(struct sampling){});
	if (!error && running && !state->recorder.buffer)
		error = open_recorder(state, feed);
	return error ?: state->recorder.buffer ? apply_rules(feed, running) : 0;
}

static void coverage(struct feed *feed, json_t *rules)
{
	vector_for_each(rule, &feed->channel->rules)
		if (feed_wants(feed, *rule))
			json_array_append_new(rules, json_pack("{ss,ss*}", "events", "*", "filter",
							       (*rule)->filter));
}

static void release(struct feed *feed)
{
	struct profile_feed *state = feed->state;

	evlist_close(&state->evlist);
	recorder_close(&state->recorder);
	free(state->events.items);
	free(state);
}

TABLE_ROW(source, profile) = {
	.extra_rings = 1,
	.kind = &builtin_rule_kinds[RULE_PROFILE],
	.update = update,
	.coverage = coverage,
	.folder = "profile",
	.release = release,
};
