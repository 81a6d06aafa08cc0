// SPDX-License-Identifier: MIT
#include "consumerd/session/channel.h"

#include "common/base/error.h"
#include "common/base/path.h"
#include "consumerd/session/budget.h"
#include "consumerd/session/privilege.h"
#include "consumerd/source/source.h"

int domain_from_json(const json_t *json)
{
	const char *name = json_get_string(json, "domain");

	for (int domain = 0; domain < DOMAINS; domain++)
		if (string_is(name, domain_names[domain]))
			return domain;
	return fail(-EINVAL, "'%s' is not a domain; there are user, kernel and counters",
		    name ?: "");
}

static int read_attributes(struct channel *channel, const json_t *json)
{
	int enabled = true, overwrite = channel->session->mode == MODE_SNAPSHOT, error;
	json_int_t size = 0, count = 0, flush = 0, read = 0, block = 0, file_size = 0, files = 0;
	const char *name = CHANNEL_DEFAULT_NAME;
	json_error_t problem;

	if (json_unpack_ex((json_t *)json, &problem, 0, "{s?s,s?b,s?b,s?I,s?I,s?I,s?I,s?I,s?I,s?I}",
			   "name", &name, "enabled", &enabled, "overwrite", &overwrite,
			   "subbuf_size", &size, "subbuf_count", &count, "switch_timer_ns", &flush,
			   "read_timer_ns", &read, "blocking_timeout_ns", &block, "tracefile_size",
			   &file_size, "tracefile_count", &files))
		return fail(-EINVAL, "malformed channel: %s", problem.text);
	if ((flush | read | file_size | files) < 0 || block < BLOCK_FOREVER)
		return fail(-EINVAL, "channel '%s' has a negative timer or size", name);
	if (block && (overwrite || channel->domain != DOMAIN_USER))
		return fail(-EINVAL, "--blocking-timeout is only for user channels that discard");
	if (files && !file_size)
		return fail(-EINVAL, "--tracefile-count needs --tracefile-size");
	channel->geometry.overwrite = overwrite;
	error = path_check_name("channel name", name) ?: budget_shape(channel, size, count);
	channel->name = string_copy(name);
	channel->enabled = enabled;
	channel->switch_timer_ns = flush;
	channel->read_timer_ns = read;
	channel->blocking_timeout_ns = block;
	channel->files = (struct ctf_file_limits){ file_size, files };
	return error;
}

int channel_from_json(struct session *session, const json_t *json, const struct peer *peer,
		      struct channel **result)
{
	int domain = domain_from_json(json), error;
	struct channel *channel;
	const json_t *item;
	size_t i;

	if (domain < 0)
		return domain;
	channel = copy_of(&(struct channel){ session, .domain = domain }, sizeof(*channel));
	CDS_INIT_LIST_HEAD(&channel->buffers);
	channel->tallies = tallies_new();
	error = read_attributes(channel, json);
	json_array_foreach(json_object_get(json, "contexts"), i, item)
		channel_add_context(channel, json_string_value(item) ?: "");
	json_array_foreach(json_object_get(json, "rules"), i, item)
		error = error ?: channel_add_rule(channel, item, peer);
	if (error)
		channel_free(channel);
	else
		*result = channel;
	return error;
}

json_t *channel_json(const struct channel *channel)
{
	const struct wisp_geometry *shape = &channel->geometry;
	struct totals totals = tallies_sum(channel->tallies);
	json_t *rules = json_array(), *contexts = json_array();

	vector_for_each(rule, &channel->rules)
		json_array_append_new(rules, rule_json(*rule));
	vector_for_each(context, &channel->contexts)
		json_array_append_new(contexts, json_string(*context));
	return json_pack("{ss,ss,sb,sb,sI,si,sI,sI,sI,sI,sI,so,so,sI,sI}", "name", channel->name,
			 "domain", domain_names[channel->domain], "enabled", channel->enabled,
			 "overwrite", shape->overwrite, "subbuf_size", wisp_subbuf_size(shape),
			 "subbuf_count", shape->subbuf_count, "switch_timer_ns",
			 channel->switch_timer_ns, "read_timer_ns", channel->read_timer_ns,
			 "blocking_timeout_ns", channel->blocking_timeout_ns, "tracefile_size",
			 channel->files.size, "tracefile_count", channel->files.count, "contexts",
			 contexts, "rules", rules, "events", totals.events, "lost", totals.lost);
}

static void release_feeds(struct channel *channel)
{
	vector_for_each(feed, &channel->feeds) {
		(*feed)->source->release(*feed);
		free(*feed);
	}
	channel->feeds.count = 0;
}

int channel_reshape(struct channel *channel, struct wisp_geometry shape)
{
	if (!memcmp(&shape, &channel->geometry, sizeof(shape)))
		return 0;
	release_feeds(channel);
	channel->geometry = shape;
	return channel_update(channel);
}

void channel_free(struct channel *channel)
{
	release_feeds(channel);
	vector_for_each(rule, &channel->rules)
		rule_free(*rule);
	vector_for_each(context, &channel->contexts)
		free(*context);
	free(channel->feeds.items);
	free(channel->rules.items);
	free(channel->contexts.items);
	free(channel->tallies);
	free(channel->name);
	free(channel);
}

static bool any_source_takes(const struct channel *channel, const struct rule *rule)
{
	table_for_each(source, source)
		if (source->takes(channel, rule))
			return true;
	return false;
}

static int check_rule(const struct channel *channel, const struct rule *rule,
		      const struct peer *peer)
{
	if (!(rule_kind_of(rule)->domains & IN_DOMAIN(channel->domain)) ||
	    !any_source_takes(channel, rule))
		return fail(-ENOTSUP, "%s '%s' cannot be recorded in the %s domain", rule->kind,
			    rule->pattern, domain_names[channel->domain]);
	return privilege_to_add(channel->session, peer, rule);
}

int channel_add_rule(struct channel *channel, const json_t *json, const struct peer *peer)
{
	struct rule *rule;
	int error = rule_from_json(json, &rule);

	if (error)
		return error;
	error = check_rule(channel, rule, peer);
	vector_for_each(known, &channel->rules) {
		if (!error && rule_same(*known, rule)) {
			(*known)->enabled = rule->enabled;
			rule_free(rule);
			return 0;
		}
	}
	if (!error && channel->rules.count == CHANNEL_RULES_MAX)
		error = fail(-E2BIG,
			     "channel '%s' is at the limit of %d rules; use a pattern with *",
			     channel->name, CHANNEL_RULES_MAX);
	if (error)
		rule_free(rule);
	else
		*vector_add(&channel->rules) = rule;
	return error;
}

void channel_add_context(struct channel *channel, const char *name)
{
	autofree char *spelled = string_copy(name);

	for (char *at = spelled; (at = strpbrk(at, "-:"));)
		*at = '_';
	if (!channel_has_context(channel, spelled))
		*vector_add(&channel->contexts) = steal(spelled);
}

static bool needs_feed(const struct channel *channel, const struct source *source)
{
	vector_for_each(feed, &channel->feeds)
		if ((*feed)->source == source)
			return false;
	vector_for_each(rule, &channel->rules)
		if (source->takes(channel, *rule))
			return true;
	return source->takes(channel, NULL);
}

/* Every feed hears of it, even after one has failed: the change may be a stop. */
int channel_update(struct channel *channel)
{
	autofree char *first_failure = NULL;
	int first_error = 0;

	coverage_begin_change(channel->session);
	table_for_each(source, source)
		if (needs_feed(channel, source))
			*vector_add(&channel->feeds) =
				copy_of(&(struct feed){ source, channel }, sizeof(struct feed));
	vector_for_each(feed, &channel->feeds) {
		int error = (*feed)->source->update(*feed);

		if (error && !first_error) {
			first_error = error;
			first_failure = string_copy(failure());
		}
	}
	channel_tell_feeds(channel, updated);
	coverage_end_change(channel->session);
	return first_error ? fail(first_error, "%s", first_failure) : 0;
}

void channel_warn_of_rules(struct channel *channel, size_t first)
{
	channel_tell_feeds(channel, review);
	for (size_t i = first; i < channel->rules.count; i++)
		if (channel->rules.items[i]->problem && !channel->rules.items[i]->pending)
			warn_user("%s", channel->rules.items[i]->problem);
}

bool channel_running(const struct channel *channel)
{
	return channel->enabled && channel->session->active;
}

bool channel_has_context(const struct channel *channel, const char *name)
{
	vector_for_each(context, &channel->contexts)
		if (string_is(*context, name))
			return true;
	return false;
}

int channel_filter(const struct channel *channel, const struct rule *rule,
		   struct wisp_filter **filter)
{
	const struct trackers *trackers = &channel->session->trackers[channel->domain];

	return filter_compile(rule->filter, trackers->sets, trackers->count, filter);
}
