// SPDX-License-Identifier: MIT
#include "consumerd/session/coverage.h"

#include <wisp/probe-abi.h>

#include "common/base/error.h"
#include "common/base/units.h"
#include "consumerd/session/period.h"
#include "consumerd/session/recovery/manifest.h"
#include "consumerd/source/source.h"

/* For a folder. Its latest period is kept whatever its size. */
#define PERIODS_MAX 256
#define BYTES_MAX (256 * KIB)

static char *top_of(const char *folder)
{
	return strndup(folder, strcspn(folder, "/"));
}

static json_t *object_in(json_t *object, const char *key)
{
	if (!json_object_get(object, key))
		json_object_set_new(object, key, json_object());
	return json_object_get(object, key);
}

static json_t *last_of(const json_t *periods)
{
	return json_array_get(periods, json_array_size(periods) - 1);
}

static bool is_blind(const json_t *period)
{
	return !json_array_size(json_object_get(period, "rules"));
}

void coverage_add(coverage_rules *rules, const char *events, const char *filter)
{
	json_array_append_new(rules,
			      json_pack("{so,ss*}", "events", json_text(events), "filter", filter));
}

void coverage_add_rule(json_t *rules, const struct rule *rule)
{
	autotext struct text events = {}, filter = {};

	vector_for_each(exclusion, &rule->exclusions)
		patterns_add(&events, *exclusion, true, true);
	patterns_add(&events, rule->pattern, true, false);
	if (rule->level_min || rule->level_max < WISP_DEBUG)
		text_printf(&filter, "$loglevel >= %u && $loglevel <= %u%s", rule->level_min,
			    rule->level_max, rule->filter ? " && " : "");
	if (rule->filter)
		text_printf(&filter, filter.length ? "(%s)" : "%s", rule->filter);
	json_array_append_new(rules,
			      json_pack("{so,ss*}", "events", json_text(text_string(&events)),
					"filter", filter.bytes));
}

/*
 * Adds the names of the channel's classes to @classes, by folder. Programs declare theirs as they
 * fire, so those say nothing about what is enabled.
 */
static void add_classes(json_t *classes, struct channel *channel)
{
	const struct ctf_schema *event;
	struct buffer *buffer;

	cds_list_for_each_entry(buffer, &channel->buffers, link) {
		autofree char *folder = top_of(buffer->spec.folder);
		json_t *names = object_in(classes, folder);

		for (u32 i = 0; !buffer->spec.catch_up &&
				(event = events_in_order(&buffer->events, i, &(u16){ 0 }));
		     i++)
			json_object_set_new_nocheck(names, event->name, json_true());
	}
}

static json_t *classes_of(const struct session *session)
{
	json_t *classes = json_object();

	vector_for_each(channel, &session->channels)
		add_classes(classes, *channel);
	return classes;
}

/* A "*" of @rules stands for the classes in @meant, so the others in @all are taken out of it. */
static void narrow_to(json_t *rules, const json_t *meant, json_t *all)
{
	autotext struct text exclusions = {};
	const char *name;
	json_t *unused;

	json_object_foreach(all, name, unused)
		if (!json_object_get(meant, name))
			patterns_add(&exclusions, name, false, true);
	rules_narrow(rules, text_string(&exclusions));
}

static json_t *track_of(const struct channel *channel)
{
	const struct trackers *trackers = &channel->session->trackers[channel->domain];
	json_t *track = trackers->count ? json_object() : NULL;

	for (const struct filter_set *set = trackers->sets; set < trackers->sets + trackers->count;
	     set++) {
		json_t *ids = json_get_array(track, set->context);

		vector_for_each(id, &set->ids)
			json_array_append_new(ids, json_integer(*id));
	}
	return track;
}

/* By folder. */
static json_t *rules_of(struct channel *channel, json_t *own_classes)
{
	json_t *rules = json_object(), *unused;
	const char *folder;

	vector_for_each(feed, &channel->feeds)
		if ((*feed)->source->coverage)
			(*feed)->source->coverage(*feed,
						  json_get_array(rules, (*feed)->source->folder));
	json_object_foreach(own_classes, folder, unused)
		if (!json_object_get(rules, folder))
			json_object_set_new(rules, folder, json_pack("[{ss}]", "events", "*"));
	return rules;
}

static void add_channel(json_t *present, struct channel *channel, const json_t *classes)
{
	json_auto_t *own_classes = json_object(), *track = track_of(channel), *by_folder = NULL;
	const char *folder;
	json_t *rules;

	add_classes(own_classes, channel);
	by_folder = rules_of(channel, own_classes);
	json_object_foreach(by_folder, folder, rules) {
		json_t *period = object_in(present, folder);

		narrow_to(rules, json_object_get(own_classes, folder),
			  json_object_get(classes, folder));
		json_array_extend(json_get_array(period, "rules"), rules);
		if (track && json_array_size(rules))
			json_object_set_new(period, "track",
					    track_common(json_object_get(period, "track"), track));
	}
}

/* Returns whether that was news. */
static bool append(json_t *periods, u64 from, const json_t *what)
{
	const json_t *last = last_of(periods), *track = json_object_get(what, "track");
	json_t *period;

	if (last ? period_same(last, what) : is_blind(what))
		return false;
	period = json_pack("{sI}", "from", from);
	json_object_update_new(period, json_deep_copy(what));
	if (track)
		json_object_update_new(period, json_pack("{so,sb}", "processes",
							 track_processes(track), "children",
							 !json_object_get(track, "pid") &&
								 !json_object_get(track, "vpid")));
	json_array_append_new(periods, period);
	return true;
}

/* The oldest become one that claims nothing. */
static void bound(json_t *periods)
{
	size_t count = json_array_size(periods), kept = 0, bytes = 0;
	json_t *blind;

	while (kept < min(count, PERIODS_MAX - 1)) {
		bytes += json_dumpb(json_array_get(periods, count - 1 - kept), NULL, 0,
				    JSON_COMPACT);
		if (kept && bytes > BYTES_MAX)
			break;
		kept++;
	}
	if (kept == count)
		return;
	blind = json_pack("{sI,s[]}", "from", json_get_integer(json_array_get(periods, 0), "from"),
			  "rules");
	while (json_array_size(periods) > kept + 1)
		json_array_remove(periods, 0);
	json_array_set_new(periods, 0, blind);
}

/*
 * While the change was under way, only what holds both before and after it was sure to hold.
 * Returns whether the metadata is out of date: a stop waits for the next start, if there is one.
 */
static bool change_folder(struct session *session, const char *folder, const json_t *present,
			  json_t *classes)
{
	const struct coverage *coverage = &session->coverage;
	json_t *periods = json_get_array(coverage->periods, folder), *period;
	const json_t *before = json_object_get(coverage->classes, folder);
	json_auto_t *meanwhile = period_common(last_of(periods), present);
	bool changed = append(periods, coverage->began, meanwhile);
	bool grew =
		json_array_size(periods) && json_object_size(classes) > json_object_size(before);
	size_t i;

	if (grew)
		json_array_foreach(periods, i, period)
			narrow_to(json_object_get(period, "rules"), before, classes);
	changed |= append(periods, session_now(session), present);
	bound(periods);
	return grew || (changed && session->active);
}

void coverage_begin_change(struct session *session)
{
	struct coverage *coverage = &session->coverage;

	if (coverage->depth++ || !session->first_start)
		return;
	coverage->periods = coverage->periods ?: json_object();
	coverage->classes = classes_of(session);
	coverage->began = session_now(session);
}

static void store(struct session *session, const char *folder)
{
	struct buffer *buffer;

	if (string_is(folder, COVERAGE_PROGRAMS))
		manifest_store_coverage(session);
	if (!session->trace)
		return;
	trace_redeclare(session->trace, folder);
	session_for_each_buffer(buffer, session) {
		autofree char *top = top_of(buffer->spec.folder);

		if (string_is(top, folder))
			buffer_settle(buffer);
	}
}

void coverage_end_change(struct session *session)
{
	struct coverage *coverage = &session->coverage;
	json_auto_t *present = NULL, *classes = NULL;
	autofree char *reason = NULL;
	const char *folder;
	json_t *value;

	if (--coverage->depth || !coverage->classes)
		return;
	reason = string_copy(failure()); /* of the change, if it failed */
	present = json_object();
	classes = classes_of(session);
	vector_for_each(channel, &session->channels)
		if (channel_running(*channel))
			add_channel(present, *channel, classes);
	json_object_foreach(coverage->periods, folder, value)
		json_get_array(object_in(present, folder), "rules");
	json_object_foreach(present, folder, value)
		if (change_folder(session, folder, value, json_object_get(classes, folder)))
			store(session, folder);
	json_decref(steal(coverage->classes));
	failure_set(0, "%s", reason);
}

void coverage_forget_past(struct session *session)
{
	const char *folder;
	json_t *periods;

	json_object_foreach(session->coverage.periods, folder, periods)
		while (json_array_size(periods) > 1)
			json_array_remove(periods, 0);
}

void coverage_free(struct session *session)
{
	json_decref(steal(session->coverage.periods));
}

char *coverage_text(const struct session *session, const char *folder)
{
	autofree char *top = top_of(folder);
	const json_t *periods = json_object_get(session->coverage.periods, top);

	return periods ? json_dumps(periods, JSON_COMPACT) : string_copy("[]");
}
