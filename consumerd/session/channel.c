// SPDX-License-Identifier: MIT
#include "consumerd/session/channel.h"

#include "common/base/error.h"
#include "common/base/path.h"
#include "consumerd/session/budget.h"
#include "consumerd/session/privilege.h"
#include "consumerd/source/source.h"

struct channel *channel_new(struct session *session, const struct channel_spec *spec)
{
	struct channel *channel = zalloc(sizeof(*channel));

	*channel = (struct channel){ session, .spec = *spec, .tallies = tallies_new() };
	channel->name = string_copy(spec->name ?: CHANNEL_DEFAULT_NAME);
	channel->rules = (rule_list){};
	channel->contexts = (context_list){};
	if (!spec->overwrite.given)
		channel->overwrite.value = session->mode == MODE_SNAPSHOT;
	channel->overwrite.given = true;
	channel->geometry.overwrite = channel->overwrite.value;
	CDS_INIT_LIST_HEAD(&channel->buffers);
	return channel;
}

int channel_configure(struct channel *channel, const struct channel_spec *spec,
		      const struct peer *peer)
{
	int error;

	if (spec->blocking_timeout_ns && (channel->overwrite.value || spec->domain != DOMAIN_USER))
		return fail(-EINVAL, "--blocking-timeout is only for user channels that discard");
	error = path_check_name("channel name", channel->name);
	error = error ?: budget_shape(channel, spec->subbuf_size, spec->subbuf_count);
	vector_for_each(context, &spec->contexts)
		error = error ?: contexts_add(&channel->contexts, (*context)->name);
	vector_for_each(rule, &spec->rules)
		error = error ?: channel_add_rule(channel, *rule, peer);
	return error;
}

struct channel_spec *channel_describe(const struct channel *channel)
{
	struct channel_spec *spec = model_clone(&channel_model, &channel->spec);
	struct totals totals = tallies_sum(channel->tallies);

	spec->subbuf_size = wisp_subbuf_size(&channel->geometry);
	spec->subbuf_count = channel->geometry.subbuf_count;
	spec->status.events = totals.events;
	spec->status.lost = totals.lost;
	spec->status.lost_packets = totals.overwritten_subbufs;
	spec->status.shares_memory = channel->session->memory && !channel->sized_by_user;
	return spec;
}

void channel_release_feeds(struct channel *channel)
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
	channel_release_feeds(channel);
	channel->geometry = shape;
	return channel_update(channel);
}

void channel_free(struct channel *channel)
{
	channel_release_feeds(channel);
	model_release(&channel_model, &channel->spec);
	free(channel->feeds.items);
	free(channel->tallies);
	counting_free(channel->counting);
	free(channel);
}

static int check_rule(const struct channel *channel, const struct rule *rule,
		      const struct peer *peer)
{
	if (!(rule->kind->domains & IN_DOMAIN(channel->domain)) ||
	    !mechanism_for(channel, rule).main)
		return fail(-ENOTSUP, "%s '%s' cannot be recorded in the %s domain",
			    rule->kind->name, rule->pattern, domain_names[channel->domain]);
	return privilege_to_add(channel->session, peer, rule);
}

/* Its rings hold either events or cells. Keys take the place of contexts. */
static int choose_job(struct channel *channel, const struct rule *rule)
{
	if (!rule->count == !channel->counting)
		return 0;
	if (channel->counting || channel->rules.count || channel->domain == DOMAIN_COUNTERS)
		return fail(-EINVAL, "channel '%s' %s its events; give '%s' another with --channel",
			    channel->name, channel->counting ? "counts" : "records",
			    rule_title(rule));
	if (channel->contexts.count)
		return fail(-EINVAL,
			    "channel '%s' has contexts; count in another, and give them to --by",
			    channel->name);
	channel_release_feeds(channel);
	channel->counting = counting_new();
	budget_shape_counting(channel);
	return 0;
}

int channel_add_rule(struct channel *channel, const struct rule *rule, const struct peer *peer)
{
	int error = check_rule(channel, rule, peer) ?: choose_job(channel, rule);

	if (error)
		return error;
	vector_for_each(known, &channel->rules) {
		if (rule_same(*known, rule)) {
			(*known)->enabled = rule->enabled;
			return 0;
		}
	}
	if (channel->rules.count == CHANNEL_RULES_MAX)
		return fail(-E2BIG,
			    "channel '%s' is at the limit of %d rules; use a pattern with *",
			    channel->name, CHANNEL_RULES_MAX);
	*vector_add(&channel->rules) = model_clone(&rule_model, rule);
	return 0;
}

bool channel_uses(const struct channel *channel, const struct source *source)
{
	vector_for_each(rule, &channel->rules)
		if (mechanism_uses(channel, *rule, source))
			return true;
	return mechanism_uses(channel, NULL, source);
}

static bool needs_feed(const struct channel *channel, const struct source *source)
{
	vector_for_each(feed, &channel->feeds)
		if ((*feed)->source == source)
			return false;
	return channel_uses(channel, source);
}

/* Once a session has started, its rings cannot shrink to make room for more. */
static int add_feeds(struct channel *channel)
{
	struct feed feed = { NULL, channel, channel->session->target };
	size_t before = channel->feeds.count;
	int error;

	table_for_each(source, source) {
		feed.source = source;
		if (needs_feed(channel, source))
			*vector_add(&channel->feeds) = copy_of(&feed, sizeof(feed));
	}
	error = channel->feeds.count > before ? budget_check(channel->session) : 0;
	while (error && channel->feeds.count > before)
		free(channel->feeds.items[--channel->feeds.count]);
	return error;
}

/* Every feed hears of it, even after one has failed: the change may be a stop. */
int channel_update(struct channel *channel)
{
	int first_error = add_feeds(channel);
	autofree char *first_failure = first_error ? string_copy(failure()) : NULL;

	if (channel->counting)
		counting_follow(channel);
	coverage_begin_change(channel->session);
	vector_for_each(feed, &channel->feeds) {
		int error = (*feed)->source->update(*feed);

		if (error && !first_error) {
			first_error = error;
			first_failure = string_copy(failure());
		}
	}
	coverage_end_change(channel->session);
	return first_error ? fail(first_error, "%s", first_failure) : 0;
}

void channel_flush(struct channel *channel)
{
	struct buffer *table;

	channel_tell_feeds(channel, flush);
	if (channel->counting)
		cds_list_for_each_entry(table, &channel->counting->tables, link)
			buffer_flush(table);
}

void channel_warn_of_rules(struct channel *channel, size_t first)
{
	channel_tell_feeds(channel, review);
	for (size_t i = first; i < channel->rules.count; i++) {
		autofree char *problem = rule_problem_text(channel->rules.items[i]);

		if (rule_is_at_fault(channel->rules.items[i]))
			warn_user("%s", problem);
	}
}

bool channel_running(const struct channel *channel)
{
	return channel->enabled && channel->session->active;
}

bool channel_has_context(const struct channel *channel, int number)
{
	vector_for_each(context, &channel->contexts)
		if ((*context)->number == number)
			return true;
	return false;
}

int channel_filter(const struct channel *channel, const struct rule *rule,
		   struct wisp_filter **filter)
{
	const struct trackers *trackers = &channel->session->trackers[channel->domain];

	return filter_compile(rule->filter, trackers->sets, trackers->count, filter);
}
