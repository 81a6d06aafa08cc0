// SPDX-License-Identifier: MIT
#include "ctl/monitor/counts.h"

#include "common/base/units.h"
#include "common/base/string_list.h"
#include "common/proc/cgroup_folder.h"
#include "monitor/metrics.h"

/* Prometheus wants seconds, and one type for each name. */
static const struct family {
	const char *name, *type, *meaning;
	bool has_value, is_time, has_buckets;
} families[] = {
	{ "wisp_count_hits_total", "counter", "Events counted" },
	{ "wisp_count_value", "summary", "A field of the events counted", true },
	{ "wisp_count_duration_seconds", "summary", "The time of the pairs counted", true, true },
	{ "wisp_count_value_spread", "histogram", "A field of the events counted", true, false,
	  true },
	{ "wisp_count_duration_spread_seconds", "histogram", "The time of the pairs counted", true,
	  true, true },
};

static void add_label(string_list *labels, const char *name, const char *value)
{
	strings_add(labels, name);
	strings_add(labels, value ?: "");
}

static void add_channel_labels(string_list *labels, const json_t *channel)
{
	add_label(labels, "session", json_get_string(channel, "session"));
	add_label(labels, "domain", json_get_string(channel, "domain"));
	add_label(labels, "channel", json_get_string(channel, "channel"));
}

static void add_series_labels(string_list *labels, const json_t *series, bool has_value)
{
	autofree char *rule = json_dumps(json_object_get(series, "rule"), JSON_ENCODE_ANY);
	const json_t *value;
	const char *key;

	add_label(labels, "rule", rule);
	add_label(labels, "event", json_get_string(series, "event"));
	if (has_value)
		add_label(labels, "of", json_get_string(series, "of"));
	json_object_foreach(json_object_get(series, "keys"), key, value) {
		autofree char *word = string_printf(" %s ", key);
		autofree char *renamed = string_printf("by_%s", key);
		bool is_taken = strstr(" session domain channel rule event of le quantile ", word);

		add_label(labels, is_taken || *key == '_' ? renamed : key,
			  json_string_value(value));
	}
}

static void add_value(struct text *page, const char *name, const char *suffix, string_list *labels,
		      double value)
{
	autofree char *whole = string_printf("%s%s", name, suffix);

	vector_add(labels);
	labels->count--;
	metrics_add_value(page, whole, (const char *const *)labels->items, value);
}

static void add_bucket(struct text *page, const char *name, string_list *labels, const char *bound,
		       double hits)
{
	add_label(labels, "le", bound);
	add_value(page, name, "_bucket", labels, hits);
	free(labels->items[--labels->count]);
	free(labels->items[--labels->count]);
}

static void add_series(struct text *page, const struct family *family, const json_t *channel,
		       const json_t *series)
{
	double hits = json_number_value(json_object_get(series, "hits"));
	double unit = family->is_time ? SECOND : 1;
	autostrings string_list labels = {};
	const json_t *bucket;
	size_t index;

	add_channel_labels(&labels, channel);
	add_series_labels(&labels, series, family->has_value);
	if (!family->has_value)
		return add_value(page, family->name, "", &labels, hits);
	json_array_foreach(json_object_get(series, "buckets"), index, bucket) {
		autofree char *bound =
			string_printf("%.15g", json_number_value(json_array_get(bucket, 0)) / unit);

		add_bucket(page, family->name, &labels, bound,
			   json_number_value(json_array_get(bucket, 1)));
	}
	if (family->has_buckets)
		add_bucket(page, family->name, &labels, "+Inf", hits);
	add_value(page, family->name, "_sum", &labels,
		  json_number_value(json_object_get(series, "sum")) / unit);
	add_value(page, family->name, "_count", &labels, hits);
}

static bool belongs(const json_t *series, const struct family *family)
{
	const char *value = json_get_string(series, "of");

	return !family->has_value ||
	       (value && json_is_true(json_object_get(series, "timed")) == family->is_time &&
		!!json_object_get(series, "buckets") == family->has_buckets);
}

static void add_family(struct text *page, const struct family *family, const json_t *channels)
{
	const json_t *channel, *series;
	bool announced = false;
	size_t outer, inner;

	json_array_foreach(channels, outer, channel)
		json_array_foreach(json_object_get(channel, "series"), inner, series) {
			if (!belongs(series, family))
				continue;
			if (!announced)
				metrics_add_typed_family(page, family->name, family->type,
							 family->meaning);
			announced = true;
			add_series(page, family, channel, series);
		}
}

static void note_path(const struct cgroup_folder *group, void *paths)
{
	autofree char *id = string_printf("%llu", group->id);

	json_object_set_new(paths, id, json_text(group->path));
}

/* Gives each series that has the key `cgroup` the path too, if that group still exists. */
static void name_cgroups(const json_t *channels)
{
	json_auto_t *paths = NULL;
	const json_t *channel, *series;
	size_t outer, inner;

	json_array_foreach(channels, outer, channel)
		json_array_foreach(json_object_get(channel, "series"), inner, series) {
			json_t *keys = json_object_get(series, "keys");
			const char *id = json_get_string(keys, "cgroup");

			if (id && !paths)
				cgroup_walk_all(note_path, paths = json_object());
			if (id && json_object_get(paths, id))
				json_object_set(keys, "cgroup_path", json_object_get(paths, id));
		}
}

void counts_add_metrics(struct text *page, const json_t *channels)
{
	const char *unlisted = "wisp_count_unlisted_hits_total";
	const json_t *channel;
	size_t index;

	name_cgroups(channels);
	for (size_t i = 0; i < ARRAY_SIZE(families); i++)
		add_family(page, &families[i], channels);
	json_array_foreach(channels, index, channel) {
		autostrings string_list labels = {};

		if (!index)
			metrics_add_family(page, unlisted,
					   "Events counted by keys that have no series");
		add_channel_labels(&labels, channel);
		add_value(page, unlisted, "", &labels,
			  json_number_value(json_object_get(channel, "unlisted")));
	}
}
