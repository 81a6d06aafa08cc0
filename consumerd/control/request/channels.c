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
		rule_free(channel->rules.items[--channel->rules.count]);
	return mark + 3 + rule_count;
}

static int edit_or_undo(struct request *request, int (*edit)(struct request *request))
{
	struct session *session = request->session;
	struct checkpoint checkpoint = checkpoint_of(session);
	autofree size_t *marks = checkpoint.marks.items;
	int error = edit(request);
	autofree char *reason = string_copy(failure());
	const size_t *mark = marks;

	if (!error)
		return 0;
	while (session->channels.count > checkpoint.channel_count)
		session_remove_last_channel(session);
	vector_for_each(channel, &session->channels)
		mark = restore_channel(*channel, mark);
	return fail(error, "%s", reason);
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

/* As in LTTng, with @create a channel comes into being when it is first named. */
static int find_channel(struct request *request, bool create, struct channel **channel)
{
	const char *name = json_get_string(request->arguments, "channel");
	int domain = domain_from_json(request->arguments);
	json_auto_t *settings = NULL;

	if (domain < 0)
		return domain;
	*channel = session_channel(request->session, domain, name);
	if (*channel || !create)
		return *channel ? 0 : -ENOENT;
	vector_for_each(other, &request->session->channels)
		if (!name && (int)(*other)->domain == domain)
			return fail(-EINVAL,
				    "session '%s' has channel '%s', so say which with --channel",
				    request->session->name, (*other)->name);
	settings = json_pack("{ss,ss*}", "domain", domain_names[domain], "name", name);
	return session_add_channel(request->session, settings, request->peer, channel);
}

static int add_rules(struct request *request)
{
	const json_t *rules = json_object_get(request->arguments, "rules"), *rule;
	struct channel *channel;
	int error = find_channel(request, true, &channel);
	size_t before, i;

	if (error)
		return error;
	before = channel->rules.count;
	json_array_foreach(rules, i, rule)
		error = error ?: channel_add_rule(channel, rule, request->peer);
	error = error ?: channel_update(channel);
	if (error)
		return error;
	json_object_set_new(request->result, "channel", json_string(channel->name));
	channel_warn_of_rules(channel, before);
	return 0;
}

/* A rule is named by its pattern as it was typed, whatever its filter or level. */
static int disable_named(struct channel *channel, const char *kind, const char *name)
{
	struct suggestion suggestion = { .typed = name ?: "" };
	bool found = !name;

	vector_for_each(rule, &channel->rules) {
		const char *known = (*rule)->name ?: (*rule)->pattern;

		if (kind && !string_is(kind, (*rule)->kind))
			continue;
		suggest(&suggestion, known);
		if (!name || string_is(name, known)) {
			(*rule)->enabled = false;
			found = true;
		}
	}
	return found ? 0 :
		       fail(-ENOENT, "channel '%s' has no rule '%s'%s; 'wisp status' shows them",
			    channel->name, name, suggestion.hint);
}

static int disable_rules(struct request *request)
{
	const json_t *names = json_object_get(request->arguments, "names"), *name;
	const char *kind = json_get_string(request->arguments, "kind");
	struct channel *channel;
	int error = find_channel(request, false, &channel);
	size_t i;

	if (!error && json_get_bool(request->arguments, "all"))
		error = disable_named(channel, kind, NULL);
	json_array_foreach(names, i, name)
		error = error ?: disable_named(channel, kind, json_string_value(name) ?: "");
	return error ?: channel_update(channel);
}

static int switch_channel(struct request *request)
{
	const json_t *settings = json_object_get(request->arguments, "settings");
	bool enable = json_get_bool(request->arguments, "enabled");
	json_auto_t *whole = NULL;
	struct channel *channel;
	int error = find_channel(request, false, &channel);

	if (enable && (error == -ENOENT || json_object_size(settings))) {
		whole = json_pack("{sO,sO*}", "domain",
				  json_object_get(request->arguments, "domain"), "name",
				  json_object_get(request->arguments, "channel"));
		json_object_update_missing(whole, (json_t *)settings);
		error = session_add_channel(request->session, whole, request->peer, &channel);
	} else if (!error) {
		channel->enabled = enable;
		error = channel_update(channel);
	}
	return error ?: json_object_update_new(request->result, channel_json(channel));
}

/* Without a channel's name, to every channel of the domain. */
static int add_contexts(struct request *request)
{
	const json_t *contexts = json_object_get(request->arguments, "contexts"), *context;
	const char *name = json_get_string(request->arguments, "channel");
	int domain = domain_from_json(request->arguments), error = min(domain, 0);
	struct channel *made;
	bool any = false;
	size_t i;

	vector_for_each(channel, &request->session->channels)
		any |= (int)(*channel)->domain == domain;
	if (!error && (name || !any))
		error = find_channel(request, !any, &made);
	vector_for_each(channel, &request->session->channels) {
		if (error || (int)(*channel)->domain != domain || (name && *channel != made))
			continue;
		json_array_foreach(contexts, i, context)
			channel_add_context(*channel, json_string_value(context) ?: "");
		error = channel_update(*channel);
	}
	return error;
}

static int track(struct request *request)
{
	const json_t *changes = json_object_get(request->arguments, "changes"), *item;
	int domain = domain_from_json(request->arguments), error = 0;
	autofree char *reason = NULL;
	struct trackers *trackers, before;
	size_t i;

	if (domain < 0)
		return domain;
	trackers = &request->session->trackers[domain];
	before = trackers_copy(trackers);
	json_array_foreach(changes, i, item)
		error = error ?: trackers_change(trackers, domain, item);
	error = error ?: session_update(request->session);
	if (!error) {
		trackers_free(&before);
		trackers_json(trackers, domain, json_get_array(request->result, "trackers"));
		return 0;
	}
	reason = string_copy(failure());
	trackers_free(trackers);
	*trackers = before;
	session_update(request->session);
	return fail(error, "%s", reason);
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
