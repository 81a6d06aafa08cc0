// SPDX-License-Identifier: MIT
/* How a session looks from outside. */
#include "common/base/guard.h"
#include "common/base/units.h"
#include "consumerd/session/budget.h"
#include "consumerd/session/rotation.h"
#include "consumerd/session/snapshot.h"
#include "consumerd/source/source.h"

struct totals session_totals(const struct session *session)
{
	struct totals sum = {};

	vector_for_each(channel, &session->channels)
		totals_add(&sum, tallies_sum((*channel)->tallies));
	return sum;
}

static void list_problems(struct session *session, string_list *problems)
{
	vector_for_each(channel, &session->channels) {
		channel_tell_feeds(*channel, review);
		vector_for_each(rule, &(*channel)->rules)
			if ((*rule)->diagnosis.problem && (*rule)->enabled && !(*rule)->implied)
				*vector_add(problems) = rule_problem_text(*rule);
	}
}

static void list_notes(struct session *session, string_list *lines)
{
	GUARD(&session->notes_lock);
	autofree void **notes = map_rank(&session->notes, 0);

	for (void **note = notes; *note; note++)
		strings_add(lines, map_key(*note).bytes);
}

static u64 unread_bytes(struct session *session)
{
	struct buffer *buffer;
	u64 sum = 0;

	session_for_each_buffer(buffer, session)
		sum += session->mode == MODE_SNAPSHOT ? 0 : buffer_usage(buffer);
	return sum;
}

static void describe(struct session *session, struct session_spec *spec)
{
	struct totals totals = session_totals(session);

	model_copy(&session_settings_model, &spec->settings, &session->settings);
	spec->clock_chosen = session->clock_source.given;
	spec->clock_source.value =
		session->clock.cycles ? CLOCK_SOURCE_CYCLES : CLOCK_SOURCE_MONOTONIC;
	spec->clock_source.given = true;
	free(spec->cpu_list);
	spec->cpu_list = session->consumer_cpus ? cpu_set_list(session->consumer_cpus) : NULL;
	spec->created_ns = session->created * SECOND;
	spec->counts =
		(struct event_counts){ totals.events, totals.lost, totals.gaps, totals.bytes };
	spec->unread_bytes = unread_bytes(session);
	spec->longest_pause_ns = session->longest_pause_ns;
	spec->ring_bytes = budget_used(session);
	spec->loss_cause = string_copy(loss_text(session_loss(session)));
	spec->output = session->output ? output_describe(session->output) : NULL;
	vector_for_each(channel, &session->channels)
		*vector_add(&spec->channels) = channel_describe(*channel);
	for (int domain = 0; domain < DOMAINS; domain++)
		trackers_describe(&session->trackers[domain], domain, &spec->trackers);
	vector_for_each(variable, &session->environment)
		strings_add(&spec->environment, *variable);
	rotation_describe(session, spec);
	snapshots_describe(session, spec);
	list_notes(session, &spec->notes);
}

json_t *session_status(struct session *session, bool problems, json_t *json)
{
	struct session_spec spec = {};

	/* Looking for problems may add notes, so it comes first. */
	if (problems) {
		list_problems(session, &spec.problems);
		model_write(&session_model, &spec, json, AS_RESULT, "problems");
	}
	describe(session, &spec);
	model_write(&session_model, &spec, json, AS_RESULT, NULL);
	model_release(&session_model, &spec);
	if (session->output && session->output->sink->describe)
		session->output->sink->describe(session->output, json);
	return json;
}
