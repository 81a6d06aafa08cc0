// SPDX-License-Identifier: MIT
/* The source of profile:sample: stacks taken by the clock, or at every Nth event of a counter. */
#include <sys/ioctl.h>

#include "common/base/error.h"
#include "common/base/order.h"
#include "common/base/units.h"
#include "common/model/perf_counter.h"
#include "consumerd/capture/pump.h"
#include "consumerd/source/source.h"

#define HERTZ_MAX 10000
#define CLOCK_PERIOD_MIN 10000 /* nanoseconds; the kernel lengthens a shorter one unasked */
#define STACK_BYTES (60 * KIB) /* a whole sample is at most 64 KiB */
#define RING_MAX (32 * MIB)
#define RINGS_MAX (256 * MIB)

/* A sample's fields. */
struct sampling {
	u8 counter;
	u64 period;
} __packed;

struct sampler {
	const struct rule *rule;
	struct sampling sampling;
	struct recorder_filters filters;
	descriptor_list descriptors;
	VECTOR(u64) ids; /* of those events, in order */
};

struct profile_feed {
	struct pump pump;
	const struct ctf_schema *schema;
	VECTOR(struct sampler) samplers; /* under the pump's lock */
};

static bool takes(const struct channel *channel, const struct rule *rule)
{
	return rule && channel->domain == DOMAIN_KERNEL && rule_is(rule, RULE_PROFILE);
}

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

static const struct sampler *sampler_of(const struct profile_feed *state, u64 id)
{
	vector_for_each(sampler, &state->samplers)
		if (bsearch(&id, sampler->ids.items, sampler->ids.count, sizeof(id), compare_u64))
			return sampler;
	return NULL;
}

static void take_sample(struct pump *pump, u64 id, struct origin *origin, struct cursor body)
{
	struct profile_feed *state = container_of(pump, struct profile_feed, pump);
	struct processes *processes = &pump->recorder.stacks->processes;
	const struct sampler *sampler = sampler_of(state, id);
	u64 depth = cursor_get(&body, u64);
	const u64 *frames = cursor_take(&body, depth * sizeof(u64));
	struct process *process;
	struct cursor fields;

	origin->stack = stack_copy_take(&body);
	if (!sampler || body.failed || origin->pid == ~0U)
		return;
	process = processes_get(processes, origin->pid);
	if (process->waiting)
		return;
	/* The first is a marker, which says that they are the kernel's. */
	origin->kernel_frames = frames + 1;
	origin->kernel_depth = depth - !!depth;
	origin->procname = processes_name(processes, origin->tid);
	if (processes->wants_owners) /* a sample does not say whose it is */
		process_find_owner(process);
	origin->uid = process->uid;
	origin->gid = process->gid;
	fields = cursor_over(&sampler->sampling, sizeof(sampler->sampling));
	if (recorder_filters_pass(&sampler->filters, origin, fields))
		recorder_write(&pump->recorder, origin, 0, fields);
}

static void reload_symbols(struct pump *pump)
{
	catalog_reload_kernel(pump->recorder.stacks->catalog);
}

static void reopen_samplers(struct pump *pump);

static int open_pump(struct profile_feed *state, struct channel *channel)
{
	static const char *const contexts[] = {
		"pid", "tid", "procname", "callstack_kernel", "callstack_user", NULL
	};
	struct ctf_schema *schema;
	struct ctf_field *counter;
	int error;

	state->pump.take_sample = take_sample;
	state->pump.module_loaded = reload_symbols;
	if (!channel->session->target.pid)
		state->pump.cpu_came_online = reopen_samplers;
	for (state->pump.ring_size = RING_MAX;
	     state->pump.ring_size > MIB &&
	     state->pump.ring_size * channel->geometry.cpus > RINGS_MAX;)
		state->pump.ring_size /= 2;
	if (channel->session->memory)
		state->pump.ring_size =
			min(state->pump.ring_size, wisp_data_size(&channel->geometry));
	error = pump_open(&state->pump, channel, "profile", contexts);
	if (error)
		return error;
	state->schema = schema = ctf_schema_new("profile:sample");
	counter = ctf_add_scalar(schema, "counter", 1);
	for (size_t i = 0; i < PERF_COUNTERS; i++)
		ctf_add_label(counter, perf_counters[i].name, i, i);
	ctf_add_scalar(schema, "period", 8);
	return buffer_declare(state->pump.recorder.buffer, 0, schema);
}

static bool may_sample_kernel(void)
{
	struct perf_event_attr attributes = { PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY };
	autoclose int fd = perf_open(&attributes, 0, -1, "the kernel");

	return fd >= 0;
}

static int open_events(struct pump *pump, struct sampler *sampler)
{
	const struct perf_counter *counter = &perf_counters[sampler->sampling.counter];
	struct perf_event_attr attributes = {
		.type = counter->type,
		.config = counter->config,
		.sample_period = sampler->sampling.period,
		.sample_type = PERF_SAMPLE_CALLCHAIN,
		.exclude_idle = counter == perf_counters,
		.exclude_callchain_user = 1,
	};
	int error;

	/* It takes longer than a ring lasts at the highest rate. */
	if (may_sample_kernel())
		catalog_load_kernel(pump->recorder.stacks->catalog);
	stacks_ask_copy(&attributes, STACK_BYTES);
	error = pump_add_event(pump, &attributes, counter->name, &sampler->descriptors);
	if (error == -EACCES) {
		pump_drop_events(pump, &sampler->descriptors);
		attributes.exclude_kernel = attributes.exclude_hv = 1;
		attributes.exclude_callchain_kernel = 1;
		error = pump_add_event(pump, &attributes, counter->name, &sampler->descriptors);
		if (!error)
			session_note(pump->channel->session,
				     "the profile leaves out time in the kernel, which needs root");
	}
	vector_for_each(fd, &sampler->descriptors)
		ioctl(*fd, PERF_EVENT_IOC_ID, vector_add(&sampler->ids));
	return perf_counter_explain(counter, error);
}

static void reopen_samplers(struct pump *pump)
{
	vector_for_each(sampler, &container_of(pump, struct profile_feed, pump)->samplers) {
		pump_drop_events(pump, &sampler->descriptors);
		sampler->ids.count = 0;
		if (open_events(pump, sampler))
			session_note(pump->channel->session, "the profile has ended: %s",
				     failure());
	}
}

/* Its samples are taken before it is forgotten. */
static void drop_sampler(struct profile_feed *state, struct sampler *sampler)
{
	pump_drop_events(&state->pump, &sampler->descriptors);
	recorder_filters_free(&sampler->filters);
	free(sampler->ids.items);
	*sampler = state->samplers.items[--state->samplers.count];
}

static int run_rule(struct profile_feed *state, const struct rule *rule)
{
	autofree struct wisp_filter *filter = NULL;
	struct sampler *sampler = NULL;
	autofree char *reason = NULL;
	int error = 0;

	vector_for_each(known, &state->samplers)
		sampler = known->rule == rule ? known : sampler;
	if (!sampler) {
		sampler = vector_add(&state->samplers);
		sampler->rule = rule;
		error = parse_sampling(rule->pattern, &sampler->sampling) ?:
				open_events(&state->pump, sampler);
	}
	recorder_filters_free(&sampler->filters);
	error = error ?: recorder_filter(state->pump.channel, rule, &filter);
	recorder_filters_add(&sampler->filters, filter, state->schema);
	if (!error)
		return 0;
	reason = string_copy(failure());
	drop_sampler(state, sampler);
	return fail(error, "%s", reason);
}

static bool wants_owners(const struct profile_feed *state)
{
	vector_for_each(sampler, &state->samplers)
		if (recorder_needs_owner(&state->pump.recorder, &sampler->filters))
			return true;
	return false;
}

static int update(struct feed *feed)
{
	struct profile_feed *state = feed->state ?: (feed->state = zalloc(sizeof(*state)));
	bool running = channel_running(feed->channel);
	int error = 0;

	vector_for_each(rule, &feed->channel->rules)
		if (!error && feed_wants(feed, *rule))
			error = parse_sampling((*rule)->pattern, &(struct sampling){});
	if (!error && running && !state->pump.channel)
		error = open_pump(state, feed->channel);
	if (error || !state->pump.channel)
		return error;
	pthread_mutex_lock(&state->pump.lock);
	pump_take_uevents(&state->pump);
	pump_drain(&state->pump); /* samples that wait were taken under the old filters */
	for (size_t i = state->samplers.count; i--;)
		if (!running || !state->samplers.items[i].rule->enabled)
			drop_sampler(state, &state->samplers.items[i]);
	error = recorder_check(&state->pump.recorder);
	vector_for_each(rule, &feed->channel->rules)
		if (!error && running && feed_wants(feed, *rule))
			error = run_rule(state, *rule);
	state->pump.processes->wants_owners = wants_owners(state);
	pthread_mutex_unlock(&state->pump.lock);
	return error;
}

static void flush(struct feed *feed)
{
	pump_flush(&((struct profile_feed *)feed->state)->pump);
}

static void restate(struct feed *feed)
{
	pump_restate(&((struct profile_feed *)feed->state)->pump);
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

	pump_close(&state->pump);
	free(state->samplers.items);
	free(state);
}

TABLE_ROW(source, profile) = {
	.extra_rings = 1,
	.takes = takes,
	.update = update,
	.flush = flush,
	.restate = restate,
	.coverage = coverage,
	.folder = "profile",
	.release = release,
};
