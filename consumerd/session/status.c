// SPDX-License-Identifier: MIT
/* How a session looks from outside. */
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

json_t *session_problems(struct session *session)
{
	json_t *problems = json_array();

	vector_for_each(channel, &session->channels) {
		channel_tell_feeds(*channel, review);
		vector_for_each(rule, &(*channel)->rules)
			if ((*rule)->problem && (*rule)->enabled && !(*rule)->implied)
				json_array_append_new(problems, json_text((*rule)->problem));
	}
	return problems;
}

static u64 unread_bytes(struct session *session)
{
	struct buffer *buffer;
	u64 sum = 0;

	session_for_each_buffer(buffer, session)
		sum += session->mode == MODE_SNAPSHOT ? 0 : buffer_usage(buffer);
	return sum;
}

json_t *session_json(struct session *session)
{
	struct totals totals = session_totals(session);
	autofree void **notes = NULL;
	json_t *json = json_pack(
		"{ss,sb,ss,ss,sI,sI,so?,s[],s[],sI,sI,sI,sI,sO}", "name", session->name, "active",
		session->active, "mode", session->mode == MODE_SNAPSHOT ? "snapshot" : "normal",
		"clock", session->clock.cycles ? "cycles" : "monotonic", "live_timer_ns",
		session->live_ns, "created", (json_int_t)(session->created * SECOND), "output",
		session->output ? output_json(session->output) : NULL, "channels", "trackers",
		"events", totals.events, "lost", totals.lost, "gaps", totals.gaps, "bytes",
		totals.bytes, "environment", session->environment);

	vector_for_each(channel, &session->channels) {
		json_t *shown = channel_json(*channel);

		if (session->memory && !(*channel)->sized_by_user)
			json_object_set_new(shown, "shares_memory", json_true());
		json_array_append_new(json_object_get(json, "channels"), shown);
	}
	for (int domain = 0; domain < DOMAINS; domain++)
		trackers_json(&session->trackers[domain], domain,
			      json_object_get(json, "trackers"));
	json_object_set_new(json, "unread_bytes", json_integer(unread_bytes(session)));
	json_object_set_new(json, "clock_chosen", json_boolean(session->clock_chosen));
	json_object_set_new(json, "loss_cause", json_text(READ_ONCE(session->loss_cause)));
	json_object_set_new(json, "ring_bytes", json_integer(budget_used(session)));
	if (session->memory)
		json_object_set_new(json, "memory", json_integer(session->memory));
	if (session->consumer_cpus) {
		autofree char *list = cpu_set_list(session->consumer_cpus);

		json_object_set_new(json, "consumer_cpus", json_string(list));
	}
	rotation_describe(session, json);
	snapshots_describe(session, json);
	pthread_mutex_lock(&session->notes_lock);
	notes = map_rank(&session->notes, 0);
	json_get_array(json, "notes");
	for (void **note = notes; *note; note++)
		json_array_append_new(json_get_array(json, "notes"),
				      json_text(map_key(*note).bytes));
	pthread_mutex_unlock(&session->notes_lock);
	if (session->output && session->output->sink->describe)
		session->output->sink->describe(session->output, json);
	return json;
}
