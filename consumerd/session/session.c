// SPDX-License-Identifier: MIT
#include "consumerd/session/session.h"

#include <unistd.h>

#include "common/base/error.h"
#include "common/base/suggest.h"
#include "common/base/units.h"
#include "consumerd/drain/buffer.h"
#include "consumerd/session/budget.h"
#include "consumerd/session/placement.h"
#include "consumerd/session/recovery/manifest.h"
#include "consumerd/session/rotation.h"
#include "consumerd/session/snapshot.h"
#include "consumerd/session/trigger.h"
#include "consumerd/source/source.h"

#define TRACER_PIDS_MAX 16

CDS_LIST_HEAD(sessions);

struct session *session_find(const char *name)
{
	struct suggestion suggestion = { .typed = name };
	struct session *session;

	cds_list_for_each_entry(session, &sessions, link) {
		if (session->being_replaced)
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
	KEEP_FAILURE();
	struct channel *channel = session->channels.items[--session->channels.count];

	channel->enabled = false;
	channel_update(channel);
	channel_free(channel);
}

/* No source hears of it yet. */
static int append_channel(struct session *session, const struct channel_spec *spec,
			  const struct peer *peer)
{
	struct channel *channel;
	int error;

	if (session->channels.count == SESSION_CHANNELS_MAX)
		return fail(-E2BIG, "session '%s' is at the limit of %d channels", session->name,
			    SESSION_CHANNELS_MAX);
	channel = channel_new(session, spec);
	error = channel_configure(channel, spec, peer);
	if (!error && session_channel(session, channel->domain, channel->name))
		error = fail(-EEXIST, "channel '%s' exists, and its settings cannot change",
			     channel->name);
	if (error) {
		channel_free(channel);
		return error;
	}
	*vector_add(&session->channels) = channel;
	return 0;
}

int session_add_channel(struct session *session, const struct channel_spec *spec,
			const struct peer *peer, struct channel **result)
{
	int error = append_channel(session, spec, peer);

	if (error)
		return error;
	*result = session->channels.items[session->channels.count - 1];
	error = channel_update(*result);
	if (error)
		session_remove_last_channel(session);
	else if (session->trace)
		manifest_begin_trace(session);
	return error;
}

static int check_new_session(const struct session_spec *spec)
{
	struct session *session;
	size_t count = 0;

	cds_list_for_each_entry(session, &sessions, link)
		count++;
	if (count == SESSIONS_MAX)
		return fail(-E2BIG, "there are already %d sessions, the limit; destroy one",
			    SESSIONS_MAX);
	if (session_find(spec->name))
		return fail(-EEXIST, "session '%s' exists; destroy it or choose another name",
			    spec->name);
	if (spec->clock_source.given && spec->clock_source.value == CLOCK_SOURCE_CYCLES &&
	    !ctf_cycles_trusted())
		return fail(-ENOTSUP, "the kernel does not trust the cycle counter here; "
				      "use --clock monotonic");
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
static char *list_tracer_pids(const struct session *session, const number_list *pids)
{
	struct text list = {};

	text_printf(&list, "%d", getpid());
	/* A client in another pid namespace has no pid here. */
	if (!pids->count || !session->owner.pid)
		return list.bytes;
	text_printf(&list, ",%d", session->owner.pid);
	if (pids->items[0] != session->owner.pid)
		return list.bytes;
	for (size_t i = 1; i < min(pids->count, TRACER_PIDS_MAX); i++)
		if (pids->items[i] > 0)
			text_printf(&list, ",%lld", pids->items[i]);
	return list.bytes;
}

void session_init(struct session *session, const struct session_settings *settings,
		  const struct peer *owner)
{
	bool cycles = settings->clock_source.value == CLOCK_SOURCE_CYCLES && ctf_cycles_trusted();

	*session = (struct session){ .owner = *owner, .created = time(NULL) };
	model_copy(&session_settings_model, &session->settings, settings);
	session->target = target_new(session);
	session->active = false;
	session->clock = ctf_clock_make(cycles);
}

/* One channel's feeds may still use a buffer of another's, that of the symbols. */
static void free_channels(struct session *session)
{
	vector_for_each(channel, &session->channels)
		channel_release_feeds(*channel);
	vector_for_each(channel, &session->channels)
		channel_free(*channel);
	free(steal(session->channels.items));
	session->channels.count = 0;
}

void session_release(struct session *session)
{
	session_stop(session);
	free_channels(session);
	target_free(session->target);
	coverage_free(session);
	strings_free(&session->environment);
	map_free(&session->notes);
	free(session->tracer_pids);
	model_release(&session_settings_model, &session->settings);
}

/* The output comes last, so that a mistake elsewhere leaves no folder behind. */
static int build(struct session *session, const struct session_spec *spec)
{
	int error = confine_daemon(session, spec->cpu_list);

	session->tracer_pids = list_tracer_pids(session, &spec->tracer_pids);
	vector_for_each(each, &spec->trackers)
		error = error ?:
				trackers_change(&session->trackers[(*each)->domain],
						(*each)->domain, *each);
	vector_for_each(each, &spec->channels)
		error = error ?: append_channel(session, *each, &session->owner);
	/* A source sizes its rings by what all the channels need. */
	vector_for_each(channel, &session->channels)
		error = error ?: channel_update(*channel);
	vector_for_each(each, &spec->snapshot_outputs)
		error = error ?: min(snapshot_add_output(session, *each, &session->owner), 0);
	if (!error && spec->output && session->mode == MODE_NORMAL)
		error = output_open(session, spec->output, &session->owner, false,
				    &session->output);
	if (!error && !model_is_default(&rotation_model, &spec->rotation))
		error = rotation_configure(session, &spec->rotation);
	return error ?: spec->active ? session_start(session) : 0;
}

int session_create(const struct session_spec *spec, const struct peer *owner,
		   struct session **result)
{
	int error = check_new_session(spec);
	struct session *session;

	if (error)
		return error;
	session = zalloc(sizeof(*session));
	session_init(session, &spec->settings, owner);
	cds_list_add_tail(&session->link, &sessions);
	error = target_find(session->target) ?: build(session, spec);
	if (error) {
		KEEP_FAILURE();

		session_destroy(session, NULL);
		return error;
	}
	*result = session;
	return 0;
}

void session_destroy(struct session *session, json_t *result)
{
	triggers_end_with(session);
	session_stop(session);
	rotation_end(session);
	if (result)
		session_status(session, true, result);
	free_channels(session);
	trace_free(session->trace);
	manifest_end_trace(session);
	output_close(session->output, result);
	rotation_free(session);
	snapshots_free(session);
	for (int domain = 0; domain < DOMAINS; domain++)
		trackers_free(&session->trackers[domain]);
	cds_list_del(&session->link);
	if (session->consumer_cpus)
		placement_update();
	free(session->consumer_cpus);
	session_release(session);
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
		KEEP_FAILURE();

		session_stop(session);
		return error;
	}
	session->was_started = true;
	return 0;
}

void session_stop(struct session *session)
{
	if (!session->active)
		return;
	hotplug_catch_up();
	WRITE_ONCE(session->active, false);
	session_update(session);
	session_flush(session);
}

void session_flush(struct session *session)
{
	struct buffer *buffer;

	target_flush(session->target);
	vector_for_each(channel, &session->channels)
		channel_flush(*channel);
	if (session->mode == MODE_SNAPSHOT)
		return;
	session_for_each_buffer(buffer, session)
		buffer_flush(buffer);
}

void session_restate(struct session *session)
{
	if (session->active)
		target_restate(session->target);
	vector_for_each(channel, &session->channels)
		if (channel_running(*channel))
			channel_tell_feeds(*channel, restate);
}

/* The last entry for a name holds. */
const char *session_getenv(const struct session *session, const char *name)
{
	autofree char *prefix = string_printf("%s=", name);
	const char *value = NULL;

	vector_for_each(variable, &session->environment)
		value = string_after(*variable, prefix) ?: value;
	return value;
}

void session_setenv(struct session *session, const char *name, const char *value)
{
	if (!string_is(session_getenv(session, name), value))
		*vector_add(&session->environment) = string_printf("%s=%s", name, value);
}
