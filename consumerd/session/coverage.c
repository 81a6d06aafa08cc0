// SPDX-License-Identifier: MIT
#include "consumerd/session/coverage.h"

#include <wisp/probe-abi.h>

#include "common/base/error.h"
#include "common/base/units.h"
#include "consumerd/drain/cells.h"
#include "consumerd/session/period.h"
#include "consumerd/session/recovery/manifest.h"
#include "consumerd/source/source.h"

/* For a folder. Its latest period is kept whatever its size. */
#define PERIODS_MAX 256
#define BYTES_MAX (256 * KIB)

/* For one top folder. A set of classes is a map from their names to a u64 of 0. */
struct folder_coverage {
	json_t *periods;
	struct map classes_before; /* those that were declared before the change under way */
};

static struct folder_coverage *folder_of(struct session *session, const char *path)
{
	struct folder_coverage *folder =
		map_enter(&session->coverage.folders, path, strcspn(path, "/"), sizeof(*folder));

	folder->periods = folder->periods ?: json_array();
	return folder;
}

static bool is_in(const struct buffer *buffer, const char *top)
{
	const char *rest = string_after(buffer->spec.folder, top);

	return rest && (!*rest || *rest == '/');
}

json_t *coverage_periods(struct session *session, const char *folder)
{
	return folder_of(session, folder)->periods;
}

static json_t *last_of(const json_t *periods)
{
	return json_array_get(periods, json_array_size(periods) - 1);
}

static bool records_nothing(const json_t *period)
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
	coverage_add(rules, text_string(&events), filter.bytes);
}

/*
 * Adds the channel's classes in @folder, and returns whether it has a buffer there. Programs
 * declare their classes as they fire, so those say nothing about what is enabled.
 */
static bool add_classes(struct map *classes, struct channel *channel, const char *folder)
{
	const struct ctf_schema *event;
	struct buffer *buffer;
	bool found = false;

	cds_list_for_each_entry(buffer, &channel->buffers, link) {
		if (!is_in(buffer, folder))
			continue;
		found = true;
		for (u32 i = 0; !buffer->spec.catch_up && !string_is(folder, COUNTS_FOLDER) &&
				(event = events_in_order(&buffer->events, i, &(u16){ 0 }));
		     i++)
			map_get_string(classes, event->name, u64);
	}
	return found;
}

static struct map classes_of(const struct session *session, const struct folder_coverage *folder)
{
	struct map classes = {};

	vector_for_each(channel, &session->channels)
		add_classes(&classes, *channel, map_key(folder).bytes);
	return classes;
}

/* A "*" of @rules stands for the classes in @meant, so the others in @all are taken out of it. */
static void narrow_to(json_t *rules, const struct map *meant, const struct map *all)
{
	autofree void **in_order = map_rank(all, 0);
	autotext struct text exclusions = {};

	for (void **class = in_order; *class; class ++)
		if (!map_look_string(meant, map_key(*class).bytes))
			patterns_add(&exclusions, map_key(*class).bytes, false, true);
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

/* Adds to @period what the channel now records in @folder. */
static void add_channel(json_t *period, struct channel *channel, const char *folder,
			const struct map *classes)
{
	json_auto_t *rules = json_array(), *track = track_of(channel);
	automap struct map own_classes = {};
	bool covers_all = add_classes(&own_classes, channel, folder);

	vector_for_each(feed, &channel->feeds) {
		if ((*feed)->source->coverage && !channel->counting &&
		    string_is((*feed)->source->folder, folder)) {
			(*feed)->source->coverage(*feed, rules);
			covers_all = false;
		}
	}
	if (covers_all)
		coverage_add(rules, "*", NULL);
	narrow_to(rules, &own_classes, classes);
	json_array_extend(json_object_get(period, "rules"), rules);
	if (track && json_array_size(rules))
		json_object_set_new(period, "track",
				    track_common(json_object_get(period, "track"), track));
}

/* Returns whether it differs from the last period, and so was added. */
static bool append(json_t *periods, u64 from, const json_t *what)
{
	const json_t *last = last_of(periods), *track = json_object_get(what, "track");
	json_t *period;

	if (last ? period_same(last, what) : records_nothing(what))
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
	json_t *empty;

	while (kept < min(count, PERIODS_MAX - 1)) {
		bytes += json_dumpb(json_array_get(periods, count - 1 - kept), NULL, 0,
				    JSON_COMPACT);
		if (kept && bytes > BYTES_MAX)
			break;
		kept++;
	}
	if (kept == count)
		return;
	empty = json_pack("{sI,s[]}", "from", json_get_integer(json_array_get(periods, 0), "from"),
			  "rules");
	while (json_array_size(periods) > kept + 1)
		json_array_remove(periods, 0);
	json_array_set_new(periods, 0, empty);
}

/*
 * While the change was under way, only what holds both before and after it was sure to hold.
 * Returns whether the metadata is out of date: a stop waits for the next start, if there is one.
 */
static bool change_folder(struct session *session, struct folder_coverage *folder)
{
	json_auto_t *present = json_pack("{s[]}", "rules"), *meanwhile = NULL;
	automap struct map classes = classes_of(session, folder);
	json_t *periods = folder->periods, *period;
	bool changed, grew;
	size_t i;

	vector_for_each(channel, &session->channels)
		if (channel_running(*channel))
			add_channel(present, *channel, map_key(folder).bytes, &classes);
	meanwhile = period_common(last_of(periods), present);
	changed = append(periods, session->coverage.began, meanwhile);
	grew = json_array_size(periods) && classes.count > folder->classes_before.count;
	if (grew)
		json_array_foreach(periods, i, period)
			narrow_to(json_object_get(period, "rules"), &folder->classes_before,
				  &classes);
	changed |= append(periods, session_now(session), present);
	bound(periods);
	return grew || (changed && session->active);
}

static void find_folders(struct session *session)
{
	struct buffer *buffer;

	session_for_each_buffer(buffer, session)
		folder_of(session, buffer->spec.folder);
	vector_for_each(channel, &session->channels)
		vector_for_each(feed, &(*channel)->feeds)
			if ((*feed)->source->coverage && !(*channel)->counting)
				folder_of(session, (*feed)->source->folder);
}

void coverage_begin_change(struct session *session)
{
	if (session->coverage.depth++ || !session->first_start)
		return;
	find_folders(session);
	map_for_each(struct folder_coverage, folder, &session->coverage.folders)
		folder->classes_before = classes_of(session, folder);
	session->coverage.began = session_now(session);
}

static void store(struct session *session, const char *folder)
{
	struct buffer *buffer;

	if (string_is(folder, COVERAGE_PROGRAMS))
		manifest_store_coverage(session);
	if (!session->trace)
		return;
	trace_redeclare(session->trace, folder);
	session_for_each_buffer(buffer, session)
		if (is_in(buffer, folder))
			buffer_settle(buffer);
}

void coverage_end_change(struct session *session)
{
	KEEP_FAILURE(); /* of the change, if it failed */

	if (--session->coverage.depth || !session->coverage.began)
		return;
	find_folders(session);
	map_for_each(struct folder_coverage, folder, &session->coverage.folders) {
		if (change_folder(session, folder))
			store(session, map_key(folder).bytes);
		map_free(&folder->classes_before);
	}
	session->coverage.began = 0;
}

void coverage_forget_past(struct session *session)
{
	map_for_each(struct folder_coverage, folder, &session->coverage.folders)
		while (json_array_size(folder->periods) > 1)
			json_array_remove(folder->periods, 0);
}

void coverage_free(struct session *session)
{
	map_for_each(struct folder_coverage, folder, &session->coverage.folders)
		json_decref(folder->periods);
	map_free(&session->coverage.folders);
}

char *coverage_text(const struct session *session, const char *path)
{
	const struct folder_coverage *folder =
		map_find(&session->coverage.folders, path, strcspn(path, "/"));

	return folder ? json_dumps(folder->periods, JSON_COMPACT) : string_copy("[]");
}
