// SPDX-License-Identifier: MIT
#include "consumerd/session/session.h"

#include <unistd.h>

#include "common/base/error.h"
#include "common/base/path.h"
#include "common/base/suggest.h"
#include "common/base/units.h"
#include "consumerd/drain/buffer.h"
#include "consumerd/session/budget.h"
#include "consumerd/session/placement.h"
#include "consumerd/session/recovery/manifest.h"
#include "consumerd/session/rotation.h"
#include "consumerd/session/snapshot.h"
#include "consumerd/source/source.h"

#define TRACER_PIDS_MAX 16

CDS_LIST_HEAD(sessions);

struct session *session_find(const char *name)
{
	struct suggestion suggestion = { .typed = name };
	struct session *session;

	cds_list_for_each_entry(session, &sessions, link) {
		if (session->hidden)
			continue;
		if (string_is(session->name, name))
			return session;
		suggest(&suggestion, session->name);
	}
	failure_set(0, "there is no session '%s'%s; 'wisp list' shows them", name, suggestion.hint);
	return NULL;
}

struct channel *session_channel(struct session *session, enum domain domain, const char *name)
{
	struct suggestion suggestion = { .typed = name ?: CHANNEL_DEFAULT_NAME };

	vector_for_each(channel, &session->channels) {
		if ((*channel)->domain != domain)
			continue;
		if (string_is((*channel)->name, suggestion.typed))
			return *channel;
		suggest(&suggestion, (*channel)->name);
	}
	failure_set(0, "session '%s' has no %s channel '%s'%s; 'wisp status' shows them",
		    session->name, domain_names[domain], suggestion.typed, suggestion.hint);
	return NULL;
}

void session_remove_last_channel(struct session *session)
{
	autofree char *reason = string_copy(failure());
	struct channel *channel = session->channels.items[--session->channels.count];

	channel->enabled = false;
	channel_update(channel);
	channel_free(channel);
	failure_set(0, "%s", reason);
}

int session_add_channel(struct session *session, const json_t *json, const struct peer *peer,
			struct channel **result)
{
	struct channel *channel;
	int error;

	if (session->channels.count == SESSION_CHANNELS_MAX)
		return fail(-E2BIG, "session '%s' is at the limit of %d channels", session->name,
			    SESSION_CHANNELS_MAX);
	error = channel_from_json(session, json, peer, &channel);
	if (error)
		return error;
	if (session_channel(session, channel->domain, channel->name)) {
		failure_set(0, "channel '%s' exists, and its settings cannot change",
			    channel->name);
		channel_free(channel);
		return -EEXIST;
	}
	*vector_add(&session->channels) = *result = channel;
	error = channel_update(channel);
	if (error)
		session_remove_last_channel(session);
	else if (session->trace)
		manifest_begin_trace(session);
	return error;
}

static int check_new_name(const char *name, bool hidden)
{
	struct session *session;
	size_t count = 0;

	cds_list_for_each_entry(session, &sessions, link)
		count++;
	if (count == SESSIONS_MAX)
		return fail(-E2BIG, "there are already %d sessions, the limit; destroy one",
			    SESSIONS_MAX);
	if (!hidden && session_find(name))
		return fail(-EEXIST, "session '%s' exists; destroy it or choose another name",
			    name);
	return path_check_name("session name", name);
}

static int choose_clock(struct session *session, const char *name)
{
	if (name && !string_is(name, "cycles") && !string_is(name, "monotonic"))
		return fail(-EINVAL, "'%s' is not a clock; there are cycles and monotonic", name);
	if (string_is(name, "cycles") && !ctf_cycles_trusted())
		return fail(-ENOTSUP, "the kernel does not trust the cycle counter here; "
				      "use --clock monotonic");
	session->clock_chosen = name;
	session->clock = ctf_clock_make(!string_is(name, "monotonic") && ctf_cycles_trusted());
	return 0;
}

static int confine_daemon(struct session *session, const char *list)
{
	if (!list)
		return 0;
	session->consumer_cpus = zalloc(sizeof(*session->consumer_cpus));
	return cpu_set_parse(list, session->consumer_cpus) ?: placement_update();
}

/* The client's own comes first. If the kernel says otherwise, its numbers are not the daemon's. */
static char *list_tracer_pids(const struct session *session, const json_t *pids)
{
	struct text list = {};

	text_printf(&list, "%d", getpid());
	if (!json_array_size(pids) || !session->owner.pid)
		return list.bytes;
	text_printf(&list, ",%d", session->owner.pid);
	if (json_integer_value(json_array_get(pids, 0)) != session->owner.pid)
		return list.bytes;
	for (size_t i = 1; i < min(json_array_size(pids), TRACER_PIDS_MAX); i++)
		if (json_integer_value(json_array_get(pids, i)) > 0)
			text_printf(&list, ",%lld", json_integer_value(json_array_get(pids, i)));
	return list.bytes;
}

static int read_settings(struct session *session, const json_t *json)
{
	const json_t *target = json_object_get(json, "target"), *item;
	const char *mode = json_get_string(json, "mode") ?: "normal";
	size_t i;

	session->mode = string_is(mode, "snapshot") ? MODE_SNAPSHOT : MODE_NORMAL;
	if (session->mode == MODE_NORMAL && !string_is(mode, "normal"))
		return fail(-EINVAL, "'%s' is not a mode; there are normal and snapshot", mode);
	session->tracer_pids = list_tracer_pids(session, json_object_get(json, "tracer_pids"));
	session->live_ns = max(json_get_integer(json, "live_timer_ns"), 0);
	session->memory = max(json_get_integer(json, "memory"), 0);
	session->target =
		(struct target){ json_get_integer(target, "pid"), json_get_bool(target, "launched"),
				 string_copy(json_get_string(target, "program")),
				 json_get_integer(target, "scope"),
				 json_get_bool(target, "helpers") };
	memcpy(&session->target_spec, &session->target, sizeof(session->target));
	json_array_foreach(json_object_get(json, "trackers"), i, item) {
		int domain = domain_from_json(item);
		int error = domain < 0 ? domain :
					 trackers_change(&session->trackers[domain], domain, item);

		if (error)
			return error;
	}
	return choose_clock(session, json_get_string(json, "clock")) ?:
		       confine_daemon(session, json_get_string(json, "consumer_cpus"));
}

/* The output comes last, so that a mistake elsewhere leaves no folder behind. */
static int build(struct session *session, const json_t *json)
{
	const json_t *output = json_object_get(json, "output"), *item;
	int error = read_settings(session, json);
	struct channel *channel;
	size_t i;

	json_array_foreach(json_object_get(json, "channels"), i, item)
		error = error ?: session_add_channel(session, item, &session->owner, &channel);
	json_array_foreach(json_object_get(json, "snapshot_outputs"), i, item)
		error = error ?: min(snapshot_add_output(session, item, &session->owner), 0);
	if (!error && json_is_object(output) && session->mode == MODE_NORMAL)
		error = output_open(session, output, &session->owner, false, &session->output);
	if (!error && json_object_size(json_object_get(json, "rotation")))
		error = rotation_configure(session, json_object_get(json, "rotation"));
	return error ?: json_get_bool(json, "active") ? session_start(session) : 0;
}

int session_create(const json_t *json, const struct peer *owner, struct session **result)
{
	const char *name = json_get_string(json, "name") ?: "";
	bool hidden = !owner->pid;
	int error = check_new_name(name, hidden);
	struct session *session;

	if (error)
		return error;
	session = zalloc(sizeof(*session));
	*session = (struct session){ .name = string_copy(name),
				     .owner = *owner,
				     .created = time(NULL),
				     .hidden = hidden,
				     .environment = json_object() };
	cds_list_add_tail(&session->link, &sessions);
	error = build(session, json);
	if (error) {
		autofree char *reason = string_copy(failure());

		session_destroy(session, NULL);
		return fail(error, "%s", reason);
	}
	*result = session;
	return 0;
}

void session_destroy(struct session *session, json_t *result)
{
	session_stop(session);
	rotation_end(session);
	if (result) {
		/* Looking for problems may add notes. */
		json_object_set_new(result, "problems", session_problems(session));
		json_object_update_new(result, session_json(session));
	}
	vector_for_each(channel, &session->channels)
		channel_free(*channel);
	trace_free(session->trace);
	manifest_end_trace(session);
	coverage_free(session);
	output_close(session->output, result);
	rotation_free(session);
	snapshots_free(session);
	for (int domain = 0; domain < DOMAINS; domain++)
		trackers_free(&session->trackers[domain]);
	cds_list_del(&session->link);
	if (session->consumer_cpus)
		placement_update();
	free(session->consumer_cpus);
	json_decref(session->environment);
	map_free(&session->notes);
	free(session->channels.items);
	free(session->target.program);
	free(session->tracer_pids);
	free(session->name);
	free(session);
}

int session_update(struct session *session)
{
	struct buffer *buffer;
	int error = 0;

	coverage_begin_change(session);
	vector_for_each(channel, &session->channels)
		if (!error || !session->active)
			error = channel_update(*channel) ?: error;
	coverage_end_change(session);
	session_for_each_buffer(buffer, session)
		buffer_wake(buffer);
	return error;
}

int session_start(struct session *session)
{
	int error = budget_share_out(session);

	if (error)
		return error;
	if (!session->first_start)
		WRITE_ONCE(session->first_start, session_now(session));
	manifest_begin_trace(session);
	if (session->output && !session->trace)
		rotation_begin_chunk(session);
	WRITE_ONCE(session->active, true);
	error = session_update(session);
	if (error) {
		autofree char *reason = string_copy(failure());

		session_stop(session);
		return fail(error, "%s", reason);
	}
	session->was_started = true;
	return 0;
}

void session_stop(struct session *session)
{
	if (!session->active)
		return;
	WRITE_ONCE(session->active, false);
	session_update(session);
	session_flush(session);
}

void session_flush(struct session *session)
{
	struct buffer *buffer;

	vector_for_each(channel, &session->channels)
		channel_tell_feeds(*channel, flush);
	if (session->mode == MODE_SNAPSHOT)
		return;
	session_for_each_buffer(buffer, session)
		buffer_flush(buffer);
}

void session_restate(struct session *session)
{
	vector_for_each(channel, &session->channels)
		if (channel_running(*channel))
			channel_tell_feeds(*channel, restate);
}

const char *session_getenv(const struct session *session, const char *name)
{
	return json_get_string(session->environment, name);
}

void session_setenv(struct session *session, const char *name, const char *value)
{
	json_object_set_new(session->environment, name, json_text(value));
}
