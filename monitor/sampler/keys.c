// SPDX-License-Identifier: MIT
#include "monitor/sampler/keys.h"

#include "common/base/text.h"

double *scan_place(struct scan_target target, enum counter_id id)
{
	const struct counter *counter = &counter_catalog[id];

	return counter_place(target.row ?: target.sample->tables[counter->group].rows.items[0],
			     counter);
}

static void store(struct scan_target target, const struct scan_key *key, double value)
{
	if (key->counter)
		counter_add(scan_place(target, key->counter), value * (key->scale ?: 1));
}

static bool key_matches(const char *key, const char *word)
{
	while (*key && *key == *word)
		key++, word++;
	return *key == *word || *key == '*';
}

void scan_keys(char *text, const struct scan_key *keys, struct scan_target target)
{
	char *line;

	while ((line = scan_line(&text))) {
		const char *word = scan_word(&line);
		const struct scan_key *key = keys;

		while (key->key && !key_matches(key->key, word))
			key++;
		if (key->key)
			store(target, key, scan_number(&line));
	}
}

void scan_headed(char *text, const struct scan_key *keys, struct scan_target target)
{
	char *names, *values;

	while ((names = scan_line(&text)) && (values = scan_line(&text))) {
		const char *heading = scan_word(&names), *name;
		size_t length = strlen(heading);

		if (!string_is(heading, scan_word(&values)))
			return;
		while (*(name = scan_word(&names))) {
			double value = scan_number(&values);

			for (const struct scan_key *key = keys; key->key; key++)
				if (!strncmp(key->key, heading, length) &&
				    key_matches(key->key + length, name))
					store(target, key, value);
		}
	}
}

void scan_columns(char *text, const struct scan_key *keys, struct scan_target target)
{
	for (; keys->key; keys++)
		store(target, keys, scan_number(&text));
}
