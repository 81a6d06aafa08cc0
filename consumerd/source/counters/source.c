// SPDX-License-Identifier: MIT
/*
 * The host's counters as events. A thread of its own samples for each running channel, since
 * one reading of many processes is too long for the control thread. The thread has the feed's
 * state to itself: an update ends it, changes the state, and starts another.
 */
#include <semaphore.h>

#include "common/base/error.h"
#include "consumerd/source/counters/rule.h"
#include "consumerd/source/source.h"
#include "monitor/sampler/events.h"
#include "monitor/sampler/sampler.h"

/* Rates over less than this say more about the kernel's tick than about the host. */
#define LAST_INTERVAL_MIN (20 * MILLISECOND)

struct counter_feed {
	struct buffer *buffer;
	bool cycles;
	bool wrote; /* the one member that the control thread reads meanwhile */
	VECTOR(struct counter_rule) rules;
	u64 interval;			 /* the shortest that a rule asks for */
	struct counter_sampler *sampler; /* NULL unless the thread runs */
	pthread_t thread;
	sem_t stop;
};

static bool is_chosen(const struct counter_feed *state, enum counter_group_id group,
		      const void *row)
{
	vector_for_each(parsed, &state->rules)
		if (counter_rule_takes(parsed, group, row))
			return true;
	return false;
}

static void record_sample(struct counter_feed *state)
{
	u64 time = wisp_now(state->cycles);
	autosample struct counter_sample *figures = counter_sampler_next(state->sampler);
	autotext struct text record = {};

	for (enum counter_group_id group = 0; group < COUNTER_GROUP_COUNT; group++) {
		vector_for_each(row, &figures->tables[group].rows) {
			if (!is_chosen(state, group, *row))
				continue;
			record.length = 0;
			counter_event_append(&record, group, *row);
			buffer_write(state->buffer, 0, group, time, record.bytes, record.length);
			WRITE_ONCE(state->wrote, true);
		}
	}
}

/* Whether the time came before a stop did. */
static bool wait_until(struct counter_feed *state, u64 time)
{
	struct timespec due = timespec_of(time);

	while (sem_clockwait(&state->stop, CLOCK_MONOTONIC, &due))
		if (errno != EINTR)
			return true;
	return false;
}

static void *sample_until_stopped(void *data)
{
	struct counter_feed *state = data;
	u64 due = now_ns(CLOCK_MONOTONIC) + state->interval;

	pthread_setname_np(pthread_self(), "wisp-counters");
	while (wait_until(state, due)) {
		record_sample(state);
		/* Samples that fell due meanwhile are passed over; the next covers their time. */
		due += ((now_ns(CLOCK_MONOTONIC) - due) / state->interval + 1) * state->interval;
	}
	if (!state->wrote ||
	    now_ns(CLOCK_BOOTTIME) - counter_sampler_reading(state->sampler)->boot_time >=
		    LAST_INTERVAL_MIN)
		record_sample(state);
	return NULL;
}

static void stop_sampling(struct counter_feed *state)
{
	if (state->sampler) {
		sem_post(&state->stop);
		pthread_join(state->thread, NULL);
		counter_sampler_close(steal(state->sampler));
	}
	vector_for_each(parsed, &state->rules)
		free(parsed->filter);
	state->rules.count = 0;
}

static int make_buffer(struct counter_feed *state, struct channel *channel)
{
	struct buffer_spec spec = {
		.folder = COUNTERS_FOLDER,
		.domain = COUNTERS_FOLDER,
		.geometry = channel->geometry,
	};
	int error;

	spec.geometry.cpus = 1;
	error = buffer_create(channel, &spec, &state->buffer);
	for (int group = 0; !error && group < COUNTER_GROUP_COUNT; group++)
		error = buffer_declare(state->buffer, group, counter_event_schema(group));
	return error;
}

static int start_sampling(struct counter_feed *state, struct channel *channel)
{
	struct counter_options options = {};
	int error = state->buffer ? 0 : make_buffer(state, channel);

	state->cycles = channel->session->clock.cycles;
	state->interval = COUNTER_INTERVAL_MAX;
	vector_for_each(parsed, &state->rules) {
		state->interval = min(state->interval, parsed->interval);
		options.groups |= parsed->groups;
	}
	error = error ?: counter_sampler_open(&options, &state->sampler);
	if (error)
		return error;
	sem_init(&state->stop, 0, 0);
	errno = pthread_create(&state->thread, NULL, sample_until_stopped, state);
	if (errno) {
		error = fail_errno("cannot start a thread to sample counters");
		counter_sampler_close(steal(state->sampler));
	}
	return error;
}

static int update(struct feed *feed)
{
	struct counter_feed *state = feed->state ?: zalloc(sizeof(*state));
	int error = 0;

	feed->state = state;
	stop_sampling(state);
	vector_for_each(rule, &feed->channel->rules)
		if (!error && feed_wants(feed, *rule))
			error = counter_rule_parse(*rule, vector_add(&state->rules));
	if (error || !state->rules.count || !channel_running(feed->channel))
		return error;
	return start_sampling(state, feed->channel);
}

static void review(struct feed *feed)
{
	const struct counter_feed *state = feed->state;
	enum rule_problem problem =
		READ_ONCE(state->wrote) ? PROBLEM_NONE : PROBLEM_NO_COUNTER_PASSED;

	vector_for_each(rule, &feed->channel->rules)
		if (feed_wants(feed, *rule) && (*rule)->filter)
			rule_diagnose(*rule, problem, NULL, NULL);
}

static void release(struct feed *feed)
{
	autofree struct counter_feed *state = feed->state;

	if (!state)
		return;
	stop_sampling(state);
	buffer_destroy(state->buffer);
	free(state->rules.items);
}

TABLE_ROW(source, counters) = {
	.kind = &builtin_rule_kinds[RULE_COUNTERS],
	.update = update,
	.review = review,
	.folder = COUNTERS_FOLDER,
	.release = release,
};
