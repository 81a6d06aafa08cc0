// SPDX-License-Identifier: MIT
#include "common/model/session.h"

#include <grp.h>
#include <pwd.h>

#include "common/base/error.h"
#include "common/base/path.h"
#include "common/base/units.h"

const struct enum_names tracked_attributes = {
	(const char *const[]){ "vpid", "vuid", "vgid", "pid", "uid", "gid", NULL },
	"only pid, uid, gid, vpid, vuid and vgid can be tracked",
};

const struct enum_names clock_sources = {
	(const char *const[]){ "cycles", "monotonic", NULL },
	"'%s' is not a clock; there are cycles and monotonic",
};

static const struct enum_names modes = {
	(const char *const[]){ "normal", "snapshot", NULL },
	"'%s' is not a mode; there are normal and snapshot",
};

static const struct model_member counts_members[] = {
	MEMBER(event_counts, events, UNSIGNED),
	MEMBER(event_counts, lost, UNSIGNED),
	MEMBER(event_counts, gaps, UNSIGNED),
	MEMBER(event_counts, bytes, UNSIGNED),
	{},
};

static const struct model counts_model = { "counts", sizeof(struct event_counts), counts_members };

static const struct model_member channel_members[] = {
	MEMBER(channel_spec, name, STRING),
	MEMBER(channel_spec, domain, ENUM, IS_REQUIRED, .names = &domains),
	MEMBER(channel_spec, enabled, BOOL),
	MEMBER_AS("overwrite", channel_spec, overwrite.value, BOOL, IS_MAYBE),
	MEMBER(channel_spec, subbuf_size, SIGNED, .xml = "subbuffer_size"),
	MEMBER(channel_spec, subbuf_count, SIGNED, .xml = "subbuffer_count"),
	MEMBER(channel_spec, switch_timer_ns, UNSIGNED, .xml = "switch_timer_interval", true),
	MEMBER(channel_spec, read_timer_ns, UNSIGNED, .xml = "read_timer_interval", true),
	MEMBER(channel_spec, blocking_timeout_ns, SIGNED, .xml = "blocking_timeout", true),
	MEMBER_AS("tracefile_size", channel_spec, files.size, UNSIGNED, .xml = "tracefile_size"),
	MEMBER_AS("tracefile_count", channel_spec, files.count, UNSIGNED, .xml = "tracefile_count"),
	MEMBER(channel_spec, contexts, CONTEXT, IS_LIST),
	MEMBER(channel_spec, rules, POINTER, IS_LIST, &rule_model),
	MEMBER_AS("events", channel_spec, status.events, UNSIGNED, NOT_IN_REQUEST),
	MEMBER_AS("lost", channel_spec, status.lost, UNSIGNED, NOT_IN_REQUEST),
	MEMBER_AS("lost_packets", channel_spec, status.lost_packets, UNSIGNED,
		  NOT_IN_REQUEST | IS_SPARSE),
	MEMBER_AS("held_events", channel_spec, status.held_events, UNSIGNED,
		  NOT_IN_REQUEST | IS_SPARSE),
	MEMBER_AS("held_ns", channel_spec, status.held_ns, UNSIGNED, NOT_IN_REQUEST | IS_SPARSE),
	MEMBER_AS("shares_memory", channel_spec, status.shares_memory, BOOL,
		  NOT_IN_REQUEST | IS_SPARSE),
	{},
};

static int check_channel(const void *object)
{
	const struct channel_spec *channel = object;

	if (channel->blocking_timeout_ns < BLOCK_FOREVER)
		return fail(-EINVAL, "a channel's blocking timeout must be -1 or more");
	if (channel->files.count && !channel->files.size)
		return fail(-EINVAL, "--tracefile-count needs --tracefile-size");
	return 0;
}

static const struct channel_spec channel_defaults = { .enabled = true };

const struct model channel_model = { "channel", sizeof(struct channel_spec), channel_members,
				     &channel_defaults, check_channel };
/* Without the first two members, which the enclosing request has. */
const struct model channel_settings_model = { "channel",       sizeof(struct channel_spec),
					      channel_members, &channel_defaults,
					      check_channel,   .skipped = 2 };

static const struct model_member tracker_members[] = {
	MEMBER(tracker_spec, domain, ENUM, IS_REQUIRED, .names = &domains),
	MEMBER(tracker_spec, attribute, ENUM, IS_REQUIRED, .names = &tracked_attributes),
	MEMBER(tracker_spec, remove, BOOL, IS_SPARSE),
	MEMBER(tracker_spec, all, BOOL, IS_SPARSE),
	MEMBER(tracker_spec, ids, SIGNED, IS_LIST),
	{},
};

static const struct model_member change_members[] = {
	MEMBER(tracker_spec, attribute, ENUM, IS_REQUIRED, .names = &tracked_attributes),
	MEMBER(tracker_spec, remove, BOOL),
	MEMBER(tracker_spec, all, BOOL),
	MEMBER(tracker_spec, ids, SIGNED, IS_LIST),
	{},
};

const struct model tracker_model = { "tracker", sizeof(struct tracker_spec), tracker_members };
const struct model tracker_change_model = { "change", sizeof(struct tracker_spec), change_members };

static const struct model_member output_members[] = {
	MEMBER(output_spec, id, SIGNED, NOT_IN_REQUEST),
	MEMBER(output_spec, name, STRING),
	MEMBER(output_spec, max_size, UNSIGNED),
	MEMBER(output_spec, url, STRING),
	MEMBER(output_spec, options, JSON),
	{},
};

const struct model snapshot_output_model = { "output", sizeof(struct output_spec), output_members };
/* Without the first three, which are only for snapshots. */
const struct model output_model = { "output", sizeof(struct output_spec), output_members,
				    .skipped = 3 };

#define SCHEDULE(key, setting, ...) \
	MEMBER_AS(key, rotation_schedule, settings[setting].value, UNSIGNED, IS_MAYBE, __VA_ARGS__)

/* LTTng lacks the last two. They are written only when used, so that it can load other files. */
static const struct model_member rotation_members[] = {
	SCHEDULE("timer_ns", ROTATE_TIMER, .xml = "periodic/time_us", true),
	SCHEDULE("size", ROTATE_SIZE, .xml = "size_threshold/bytes"),
	SCHEDULE("keep_size", ROTATE_KEEP_SIZE, .xml = "wisp_keep_bytes"),
	SCHEDULE("keep_age_ns", ROTATE_KEEP_AGE, .xml = "wisp_keep_us", true),
	{},
};

static int check_rotation(const void *object)
{
	u64 period = ((const struct rotation_schedule *)object)->settings[ROTATE_TIMER].value;

	if (period && period < MILLISECOND)
		return fail(-EINVAL, "a rotation every %s is under the limit of 1 ms",
			    show_duration(period).text);
	return 0;
}

const struct model rotation_model = { "rotation", sizeof(struct rotation_schedule),
				      rotation_members, NULL, check_rotation };

static const struct model_member target_members[] = {
	MEMBER(target_spec, pid, SIGNED),
	MEMBER(target_spec, launched, BOOL),
	MEMBER(target_spec, program, STRING, IS_LOSSY),
	MEMBER(target_spec, scope, UNSIGNED),
	MEMBER_AS("helpers", target_spec, has_helpers, BOOL),
	MEMBER(target_spec, cgroup, STRING),
	MEMBER(target_spec, cgroup_id, UNSIGNED),
	{},
};

static const struct model target_model = { "target", sizeof(struct target_spec), target_members };

static const struct model_member settings_members[] = {
	MEMBER(session_settings, name, STRING),
	MEMBER(session_settings, active, BOOL),
	MEMBER(session_settings, mode, ENUM, .names = &modes),
	MEMBER_AS("clock", session_settings, clock_source.value, ENUM, IS_MAYBE,
		  .names = &clock_sources),
	MEMBER_AS("live_timer_ns", session_settings, live_ns, UNSIGNED,
		  .xml = "live_timer_interval", true),
	MEMBER(session_settings, memory, UNSIGNED, IS_SPARSE, .xml = "wisp_memory"),
	MEMBER_AS("consumer_cpus", session_settings, cpu_list, STRING, IS_SPARSE),
	MEMBER_AS("target", session_settings, target_spec, STRUCT, NOT_IN_RESULT, &target_model),
	{},
};

const struct model session_settings_model = { "session", sizeof(struct session_settings),
					      settings_members };

static const struct model_member session_members[] = {
	MEMBER(session_spec, source, STRING, NOT_IN_RESULT | IS_LOSSY),
	MEMBER(session_spec, settings, STRUCT, IS_FLAT, &session_settings_model),
	MEMBER(session_spec, tracer_pids, SIGNED, NOT_IN_RESULT | IS_LIST),
	MEMBER_AS("created", session_spec, created_ns, UNSIGNED, NOT_IN_REQUEST),
	MEMBER(session_spec, output, POINTER, 0, &output_model),
	MEMBER(session_spec, channels, POINTER, IS_LIST, &channel_model),
	MEMBER(session_spec, trackers, POINTER, IS_LIST, &tracker_model),
	MEMBER(session_spec, counts, STRUCT, NOT_IN_REQUEST | IS_FLAT, &counts_model),
	MEMBER(session_spec, environment, STRING, NOT_IN_REQUEST | IS_LIST | IS_PAIRS),
	MEMBER(session_spec, unread_bytes, UNSIGNED, NOT_IN_REQUEST),
	MEMBER(session_spec, longest_pause_ns, UNSIGNED, NOT_IN_REQUEST),
	MEMBER(session_spec, clock_chosen, BOOL, NOT_IN_REQUEST),
	MEMBER(session_spec, loss_cause, STRING, NOT_IN_REQUEST),
	MEMBER(session_spec, ring_bytes, UNSIGNED, NOT_IN_REQUEST),
	MEMBER(session_spec, rotation, STRUCT, 0, &rotation_model),
	MEMBER(session_spec, chunks, STRING, NOT_IN_REQUEST | IS_LIST),
	MEMBER(session_spec, snapshot_outputs, POINTER, IS_LIST, &snapshot_output_model),
	MEMBER(session_spec, snapshots_taken, STRING, NOT_IN_REQUEST | IS_LIST | IS_SPARSE),
	MEMBER(session_spec, notes, STRING, NOT_IN_REQUEST | IS_LIST),
	MEMBER(session_spec, problems, STRING, NOT_IN_REQUEST | IS_LIST | IS_SPARSE),
	{},
};

static int check_session(const void *object)
{
	return path_check_name("session name", ((const struct session_spec *)object)->name ?: "");
}

const struct model session_model = { "session", sizeof(struct session_spec), session_members, NULL,
				     check_session };

const char *session_url(const struct session_spec *session)
{
	if (session->snapshot_outputs.count)
		return session->snapshot_outputs.items[0]->url;
	return session->output ? session->output->url : NULL;
}

int contexts_add(context_list *contexts, const char *name)
{
	struct context context;
	int error = context_parse(name, &context);

	vector_for_each(known, contexts)
		if (string_is((*known)->name, context.name))
			return error;
	if (!error)
		*vector_add(contexts) = copy_of(&context, sizeof(context));
	return error;
}

int tracker_add_id(struct tracker_spec *tracker, const char *text)
{
	const char *attribute = tracked_attributes.names[tracker->attribute];
	const struct passwd *user = strstr(attribute, "uid") ? getpwnam(text) : NULL;
	const struct group *group = strstr(attribute, "gid") ? getgrnam(text) : NULL;
	u64 id = user ? user->pw_uid : group ? group->gr_gid : 0;

	if (!user && !group && parse_number(text, UINT32_MAX, &id))
		return fail(-EINVAL, "'%s' is not a %s of this machine", text, attribute);
	*vector_add(&tracker->ids) = id;
	return 0;
}
