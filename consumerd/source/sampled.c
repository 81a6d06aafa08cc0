// SPDX-License-Identifier: MIT
#include "consumerd/source/sampled.h"

#include "common/base/error.h"
#include "common/base/units.h"
#include "consumerd/capture/recorder.h"
#include "consumerd/session/budget.h"

#define STACK_BYTES (60 * KIB) /* a whole sample is at most 64 KiB */

/* The perf event of one rule. */
struct sampled_event {
	struct evsel evsel;
	struct sampled_feed *feed;
	const struct rule *rule;
	struct sampling sampling;
	struct recorder_filters filters;
	bool needs_owner;
};

struct sampled_feed {
	const struct sampled_source *source;
	struct ctf_schema *schema;
	struct recorder recorder; /* from the first start */
	struct evlist evlist;
	VECTOR(struct sampled_event *) events;
};

static bool take_sample(struct evsel *evsel, struct perf_sample *sample)
{
	struct sampled_event *event = container_of(evsel, struct sampled_event, evsel);
	const struct sample_context *context = &sample->context;
	struct origin origin = { *context };
	u8 bytes[SAMPLED_FIELDS_MAX] __aligned(8);
	struct cursor fields;
	struct task thread;

	if (evsel->attributes.sample_type & PERF_SAMPLE_STACK_USER)
		origin.stack = stack_copy_take(&sample->rest);
	if (evsel->attributes.sample_type & PERF_SAMPLE_CGROUP)
		origin.cgroup = cursor_get(&sample->rest, u64);
	if (sample->rest.failed || context->pid == ~0U) /* perf has no id for a reaped task */
		return true;
	thread = *sample_task(context, context->tid);
	if (thread.waiting)
		return true;
	origin.procname = thread.name;
	if (sample->callchain_size) { /* the first is a marker: the rest are the kernel's */
		origin.kernel_frames = sample->callchain + 1;
		origin.kernel_depth = sample->callchain_size - 1;
	}
	if (event->needs_owner) /* a sample does not say whose it is */
		tasks_find_owner(context->group->tasks.tasks, context->pid, context->perf_time,
				 &origin.uid, &origin.gid);
	fields = cursor_over(bytes, event->feed->source->fields(&event->sampling, sample, bytes));
	recorder_take(&event->feed->recorder, &event->filters, &origin, 0, fields);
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

static int open_recorder(struct sampled_feed *state, struct feed *feed)
{
	const char *contexts[] = { "pid", "tid", "procname", "callstack_kernel", "callstack_user",
				   NULL };
	int error;

	if (!state->source->always_stacks)
		contexts[3] = NULL;
	state->recorder.has_kernel_frames = true;
	state->recorder.has_cgroups = target_perf_has_cgroups();
	error = recorder_open(&state->recorder, feed->channel, feed->source->folder, contexts);
	if (error)
		return error;
	/* This takes longer than a ring lasts at the highest rate. */
	if (state->recorder.context_mask & WISP_CONTEXT_BIT(callstack_kernel) &&
	    may_sample_kernel())
		kernel_symbols_load(&feed->target->kernel_symbols);
	return buffer_declare(state->recorder.buffer, 0, state->source->schema());
}

static int open_evlist(struct sampled_feed *state, struct feed *feed)
{
	enum staging contents = state->recorder.watch.stacks ? STAGING_STACKS : STAGING_PLAIN;

	if (state->source->always_stacks)
		contents = STAGING_PROFILE;
	state->evlist =
		(struct evlist){ state->recorder.buffer,
				 budget_staging_ring(feed->channel, contents),
				 .overflowed = note_overflow, .observer.lost = mark_lost_sideband };
	return evlist_open(&state->evlist, feed->target, feed->source->folder);
}

static int open_event(struct sampled_feed *state, struct sampled_event *event)
{
	const struct perf_counter *counter = event->sampling.counter;
	struct perf_event_attr *attributes = &event->evsel.attributes;
	struct evlist *evlist = &state->evlist;
	int error;

	event->evsel = (struct evsel){
		{ counter->type, .config = counter->config, .sample_period = event->sampling.period,
		  .sample_type = state->source->sample_type, .disabled = 1,
		  .exclude_idle = counter == perf_counters, .exclude_callchain_user = 1 },
		counter->name,
		.per_thread = evlist->target->pid,
		.take = take_sample,
	};
	if (state->recorder.context_mask & WISP_CONTEXT_BIT(callstack_kernel))
		attributes->sample_type |= PERF_SAMPLE_CALLCHAIN;
	if (state->recorder.context_mask & WISP_CONTEXT_BIT(callstack_user))
		stacks_ask_copy(attributes, STACK_BYTES);
	if ((state->recorder.context_mask | event->filters.context_mask) &
	    WISP_CONTEXT_BIT(cgroup)) {
		if (!target_perf_has_cgroups())
			return -EOPNOTSUPP;
		attributes->sample_type |= PERF_SAMPLE_CGROUP;
	}
	error = evlist_add(evlist, &event->evsel);
	if (error == -EACCES && !evlist->target->cgroup) {
		attributes->exclude_kernel = attributes->exclude_hv = 1;
		attributes->exclude_callchain_kernel = 1;
		error = evlist_add(evlist, &event->evsel);
		if (!error)
			session_note(evlist->target->session,
				     "%s leaves out time in the kernel, which needs root",
				     state->source->title);
	}
	return perf_counter_explain(counter, error);
}

static void drop_event(struct sampled_feed *state, struct sampled_event **event)
{
	evlist_remove(&state->evlist, &(*event)->evsel);
	recorder_filters_free(&(*event)->filters);
	free(*event);
	vector_remove(&state->events, event);
}

static int set_filters(struct feed *feed, struct sampled_event *event)
{
	struct sampled_feed *state = feed->state;
	autofree struct wisp_filter *filter = NULL;
	int error = recorder_filter(feed->channel, event->rule, &filter);

	if (error)
		return error;
	recorder_filters_free(&event->filters);
	error = recorder_filters_add(&event->filters, feed->channel, event->rule, filter,
				     state->schema);
	event->needs_owner = recorder_needs_owner(&state->recorder, &event->filters);
	feed->target->tasks.wants_owners |= event->needs_owner;
	return error;
}

static int run_rule(struct feed *feed, const struct rule *rule)
{
	struct sampled_feed *state = feed->state;
	struct sampled_event *event;
	int error;

	vector_for_each(known, &state->events)
		if ((*known)->rule == rule)
			return set_filters(feed, *known);
	event = copy_of(&(struct sampled_event){ .feed = state, rule }, sizeof(*event));
	*vector_add(&state->events) = event;
	error = state->source->parse(rule->pattern, &event->sampling);
	error = error ?: set_filters(feed, event) ?: open_event(state, event);
	if (error)
		drop_event(state, &state->events.items[state->events.count - 1]);
	return error;
}

static int apply_rules(struct feed *feed, bool running)
{
	struct sampled_feed *state = feed->state;
	READER_GUARD(&feed->target->reader);
	int error = recorder_check(&state->recorder);

	if (!error && !state->evlist.target)
		error = open_evlist(state, feed);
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

static int check_rule(const struct feed *feed, const struct rule *rule)
{
	const struct sampled_source *source = feed->source->data;
	autofree struct wisp_filter *filter = NULL;
	int error = source->parse(rule->pattern, &(struct sampling){});

	return error ?: recorder_filter(feed->channel, rule, &filter);
}

int sampled_update(struct feed *feed)
{
	const struct sampled_source *source = feed->source->data;
	bool running = channel_running(feed->channel);
	struct sampled_feed *state = feed->state;
	int error = 0;

	if (!state)
		feed->state = state =
			copy_of(&(struct sampled_feed){ source, source->schema() }, sizeof(*state));
	vector_for_each(rule, &feed->channel->rules)
		if (!error && feed_wants(feed, *rule))
			error = check_rule(feed, *rule);
	if (!error && running && !state->recorder.buffer)
		error = open_recorder(state, feed);
	return error ?: state->recorder.buffer ? apply_rules(feed, running) : 0;
}

void sampled_review(struct feed *feed)
{
	const struct sampled_feed *state = feed->state;

	vector_for_each(rule, &feed->channel->rules) {
		autofree struct wisp_filter *filter = NULL;

		if (feed_wants(feed, *rule))
			filter_compile((*rule)->filter, NULL, 0, &filter);
		wisp_for_each_operand(operand, filter)
			if (!operand.context && !ctf_schema_locate(state->schema, operand.name,
								   &(struct ctf_position){}))
				rule_diagnose(*rule, PROBLEM_NO_SUCH_FIELD, operand.name, NULL);
	}
}

void sampled_coverage(struct feed *feed, json_t *rules)
{
	vector_for_each(rule, &feed->channel->rules)
		if (feed_wants(feed, *rule))
			coverage_add(rules, "*", (*rule)->filter);
}

void sampled_release(struct feed *feed)
{
	autofree struct sampled_feed *state = feed->state;

	if (!state)
		return;
	evlist_close(&state->evlist);
	recorder_close(&state->recorder);
	ctf_schema_free(state->schema);
	free(state->events.items);
}
