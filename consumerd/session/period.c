// SPDX-License-Identifier: MIT
#include "consumerd/session/period.h"

#include "common/base/map.h"

static bool same_member(const json_t *a, const json_t *b, const char *key)
{
	const json_t *left = json_object_get(a, key), *right = json_object_get(b, key);

	return left == right || json_equal(left, right);
}

bool period_same(const json_t *a, const json_t *b)
{
	return same_member(a, b, "rules") && same_member(a, b, "track");
}

/* Appends the items of @list that @others have too to @shared, and the rest to @rest, if given. */
static void part(const json_t *list, const json_t *others, json_t *shared, json_t *rest)
{
	automap struct map index = {};
	const json_t *item;
	size_t i;

	json_array_foreach(others, i, item) {
		autofree char *key = json_dumps(item, JSON_ENCODE_ANY);

		map_get_string(&index, key, bool);
	}
	json_array_foreach(list, i, item) {
		autofree char *key = json_dumps(item, JSON_ENCODE_ANY);

		json_array_append_new(map_look_string(&index, key) ? shared : rest,
				      json_deep_copy(item));
	}
}

/* Returns the words that include, and appends those that exclude. */
static json_t *split_patterns(const json_t *rule, struct text *exclusions)
{
	autofree char *copy = string_copy(json_get_string(rule, "events"));
	json_t *words = json_array();

	for (char *rest = copy, *word; (word = strsep(&rest, " "));)
		if (*word == '!')
			text_printf(exclusions, "%s ", word);
		else
			json_array_append_new(words, json_string(word));
	return words;
}

static bool is_everything(const json_t *words)
{
	return json_array_size(words) == 1 &&
	       string_is(json_string_value(json_array_get(words, 0)), "*");
}

/* Patterns that overlap without being the same are left out, which claims too little. */
static void add_overlap(json_t *rules, const json_t *a, const json_t *b)
{
	const char *filter = json_get_string(a, "filter") ?: json_get_string(b, "filter");
	autotext struct text events = {};
	json_auto_t *left = split_patterns(a, &events), *right = split_patterns(b, &events);
	json_auto_t *shared = json_array();
	const json_t *word;
	size_t i;

	if (is_everything(left) || is_everything(right))
		json_array_extend(shared, is_everything(left) ? right : left);
	else
		part(left, right, shared, NULL);
	json_array_foreach(shared, i, word)
		text_printf(&events, i ? " %s" : "%s", json_string_value(word));
	if (i && string_is(json_get_string(b, "filter") ?: filter, filter))
		json_array_append_new(
			rules, json_pack("{ss,ss*}", "events", events.bytes, "filter", filter));
}

json_t *track_common(const json_t *a, const json_t *b)
{
	json_t *common = json_deep_copy(a ?: b), *ids;
	const char *attribute;

	json_object_foreach((json_t *)(a ? b : NULL), attribute, ids) {
		json_t *shared = json_array();

		part(ids, json_object_get(a, attribute) ?: ids, shared, NULL);
		json_object_set_new(common, attribute, shared);
	}
	return common;
}

json_t *period_common(const json_t *a, const json_t *b)
{
	const json_t *left = json_object_get(a, "rules"), *right = json_object_get(b, "rules");
	json_auto_t *only_left = json_array(), *only_right = json_array();
	json_t *rules = json_array();
	const json_t *one, *other;
	size_t i, j;

	part(left, right, rules, only_left);
	part(right, left, NULL, only_right);
	json_array_foreach(only_left, i, one)
		json_array_foreach(only_right, j, other)
			add_overlap(rules, one, other);
	return json_pack("{so,so*}", "rules", rules, "track",
			 json_array_size(rules) ? track_common(json_object_get(a, "track"),
							       json_object_get(b, "track")) :
						  NULL);
}

void patterns_add(struct text *patterns, const char *word, bool is_pattern, bool excludes)
{
	text_printf(patterns, "%s%s", patterns->length ? " " : "", excludes ? "!" : "");
	for (; *word; word++) {
		/* The syntax has no way to quote these two. */
		if (*word == ' ' || *word == '{')
			text_add_string(patterns, "*");
		else if (*word == '!' || (!is_pattern && (*word == '*' || *word == '\\')))
			text_printf(patterns, "\\%c", *word);
		else
			text_add(patterns, word, 1);
	}
}

void rules_narrow(json_t *rules, const char *exclusions)
{
	json_t *rule;
	size_t i;

	json_array_foreach(rules, i, rule) {
		const char *events = json_get_string(rule, "events"), *space = strrchr(events, ' ');
		autofree char *narrowed = string_printf("%s %s", exclusions, events);

		if (*exclusions && string_is(space ? space + 1 : events, "*"))
			json_object_set_new(rule, "events", json_text(narrowed));
	}
}
