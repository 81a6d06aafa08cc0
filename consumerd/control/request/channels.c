// SPDX-License-Identifier: MIT
/* Requests that change what a session records. Each happens whole, or not at all. */
#include "common/base/suggest.h"
#include "consumerd/control/request.h"
#include "consumerd/source/source.h"

/* All that a request can change in a session's channels: they only grow, or flip a flag. */
struct checkpoint {
	struct session *session;
	VECTOR(size_t) marks;
	size_t channel_count;
};

static struct checkpoint checkpoint_of(struct session *session)
{
	struct checkpoint checkpoint = { session, {}, session->channels.count };

	vector_for_each(channel, &session->channels) {
		*vector_add(&checkpoint.marks) = (*channel)->enabled;
		*vector_add(&checkpoint.marks) = (*channel)->contexts.count;
		*vector_add(&checkpoint.marks) = (*channel)->rules.count;
		vector_for_each(rule, &(*channel)->rules)
			*vector_add(&checkpoint.marks) = (*rule)->enabled;
	}
	return checkpoint;
}

/* Sources may still point to a rule until they have heard that it is off, so it is freed last. */
static const size_t *restore_channel(struct channel *channel, const size_t *mark)
{
	size_t context_count = mark[1], rule_count = mark[2];

	channel->enabled = mark[0];
	while (channel->contexts.count > context_count)
		free(channel->contexts.items[--channel->contexts.count]);
	for (size_t i = 0; i < channel->rules.count; i++)
		channel->rules.items[i]->enabled = i < rule_count && mark[3 + i];
	channel_update(channel);
	while (channel->rules.count > rule_count)
		model_delete(&rule_model, channel->rules.items[--channel->rules.count]);
	return mark + 3 + rule_count;
}

static int edit_or_undo(struct request *request, int (*edit)(struct request *request))
{
	struct session *session = request->session;
	struct checkpoint checkpoint = checkpoint_of(session);
	autofree size_t *marks = checkpoint.marks.items;
	int error = edit(request);
	const size_t *mark = marks;
	KEEP_FAILURE();

	if (!error)
		return 0;
	while (session->channels.count > checkpoint.channel_count)
		session_remove_last_channel(session);
	vector_for_each(channel, &session->channels)
		mark = restore_channel(*channel, mark);
	return error;
}

/* One change of the coverage, so that it never claims a rule that is refused. */
static int change(struct request *request, int (*edit)(struct request *request))
{
	int error;

	coverage_begin_change(request->session);
	error = edit_or_undo(request, edit);
	coverage_end_change(request->session);
	return error;
}

static int add_channel(struct request *request, struct channel **channel)
{
	const struct message *message = &request->message;
	struct channel_spec spec = { .enabled = true };

	if (message->channel_settings)
		spec = *message->channel_settings;
	spec.name = message->channel;
	spec.domain = message->domain;
	return session_add_channel(request->session, &spec, request->peer, channel);
}

/* As in LTTng, with @create a channel comes into being when it is first named. */
static int find_channel(struct request *request, bool create, struct channel **channel)
{
	const struct message *message = &request->message;

	*channel = session_channel(request->session, message->domain, message->channel);
	if (*channel || !create)
		return *channel ? 0 : -ENOENT;
	vector_for_each(other, &request->session->channels)
		if (!message->channel && (*other)->domain == message->domain && !(*other)->counting)
			return fail(-EINVAL,
				    "session '%s' has channel '%s', so say which with --channel",
				    request->session->name, (*other)->name);
	return add_channel(request, channel);
}

static int add_rules(struct request *request)
{
	struct channel *channel;
	int error = find_channel(request, true, &channel);
	size_t before;

	if (error)
		return error;
	before = channel->rules.count;
	vector_for_each(rule, &request->message.rules)
		error = error ?: channel_add_rule(channel, *rule, request->peer);
	error = error ?: channel_update(channel);
	if (error)
		return error;
	message_write_result(&(struct message){ .channel = channel->name }, "channel",
			     request->result);
	channel_warn_of_rules(channel, before);
	return 0;
}

/* With the other ends of its timer. */
static void disable_rule(struct channel *channel, struct rule *rule)
{
	rule->enabled = false;
	vector_for_each(other, &channel->rules)
		if (rule->count && rule->count->timer &&
		    string_is((*other)->count->timer, rule->count->timer))
			(*other)->enabled = false;
}

/* A rule is named by its pattern as it was typed, whatever its filter or level. */
static int disable_named(struct channel *channel, const struct rule_kind *kind, const char *name)
{
	struct suggestion suggestion = { .typed = name ?: "" };
	bool found = !name;

	vector_for_each(rule, &channel->rules) {
		const char *known = rule_title(*rule);

		if (kind && kind != (*rule)->kind)
			continue;
		suggest(&suggestion, known);
		if (!name || string_is(name, known)) {
			disable_rule(channel, *rule);
			found = true;
		}
	}
	return found ? 0 :
		       fail(-ENOENT, "channel '%s' has no rule '%s'%s; 'wisp status' shows them",
			    channel->name, name, suggestion.hint);
}

static int disable_rules(struct request *request)
{
	const struct message *message = &request->message;
	struct channel *channel;
	int error = find_channel(request, false, &channel);

	if (!error && message->all)
		error = disable_named(channel, message->kind, NULL);
	vector_for_each(name, &message->names)
		error = error ?: disable_named(channel, message->kind, *name);
	return error ?: channel_update(channel);
}

static int switch_channel(struct request *request)
{
	const struct channel_spec *settings = request->message.channel_settings;
	bool has_settings = settings && !model_is_default(&channel_settings_model, settings);
	struct channel_spec *status;
	struct channel *channel;
	int error = find_channel(request, false, &channel);

	if (request->message.enabled && (error || has_settings)) {
		error = add_channel(request, &channel);
	} else if (!error) {
		channel->enabled = request->message.enabled;
		error = channel_update(channel);
	}
	if (error)
		return error;
	status = channel_describe(channel);
	model_write(&channel_model, status, request->result, AS_RESULT, NULL);
	model_delete(&channel_model, status);
	return 0;
}

/* Without a channel's name, to every channel of the domain. */
static int add_contexts(struct request *request)
{
	const struct message *message = &request->message;
	struct channel *named = NULL;
	bool any = false;
	int error = 0;

	vector_for_each(channel, &request->session->channels)
		any |= (*channel)->domain == message->domain && !(*channel)->counting;
	if (message->channel || !any)
		error = find_channel(request, !any, &named);
	vector_for_each(channel, &request->session->channels) {
		if (error || (*channel)->domain != message->domain || (named && *channel != named))
			continue;
		if ((*channel)->counting && named)
			return fail(-EINVAL,
				    "channel '%s' counts its events; give contexts to --by",
				    named->name);
		if ((*channel)->counting)
			continue;
		vector_for_each(context, &message->contexts)
			error = error ?: contexts_add(&(*channel)->contexts, *context);
		error = error ?: channel_update(*channel);
	}
	return error;
}

static int track(struct request *request)
{
	struct message *message = &request->message;
	struct trackers *trackers = &request->session->trackers[message->domain];
	struct trackers before = trackers_copy(trackers);
	int error = 0;

	vector_for_each(each, &message->changes)
		error = error ?: trackers_change(trackers, message->domain, *each);
	error = error ?: session_update(request->session);
	if (!error) {
		trackers_free(&before);
		trackers_describe(trackers, message->domain, &message->trackers);
		model_write(&session_model, &message->spec, request->result, AS_RESULT, "trackers");
		return 0;
	}
	KEEP_FAILURE();

	trackers_free(trackers);
	*trackers = before;
	session_update(request->session);
	return error;
}

static int enable_event(struct request *request)
{
	return change(request, add_rules);
}

static int disable_event(struct request *request)
{
	return change(request, disable_rules);
}

static int set_channel(struct request *request)
{
	return change(request, switch_channel);
}

static int add_context(struct request *request)
{
	return change(request, add_contexts);
}

TABLE_ROW(request_type, enable_event) = { "enable-event", true, enable_event };
TABLE_ROW(request_type, disable_event) = { "disable-event", true, disable_event };
TABLE_ROW(request_type, set_channel) = { "set-channel", true, set_channel };
TABLE_ROW(request_type, add_context) = { "add-context", true, add_context };
TABLE_ROW(request_type, track) = { "track", true, track };
