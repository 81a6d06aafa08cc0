// SPDX-License-Identifier: MIT
#include "monitor/sampler/scan.h"

#include <ctype.h>

#include "common/base/text.h"

static char *skip_blanks(char *at)
{
	while (*at == ' ' || *at == '\t')
		at++;
	return at;
}

static char *word_end(char *at)
{
	while (*at && *at != ' ' && *at != '\t' && *at != '\n')
		at++;
	return at;
}

char *scan_line(char **at)
{
	return *at && **at ? strsep(at, "\n") : NULL;
}

char *scan_word(char **at)
{
	static char nothing[1];
	char *word, *end;

	if (!*at)
		return nothing;
	word = skip_blanks(*at);
	end = word_end(word);
	*at = *end == ' ' || *end == '\t' ? end + 1 : end;
	*end = '\0';
	return word;
}

void scan_skip(char **at, int words)
{
	while (*at && words--)
		*at = word_end(skip_blanks(*at));
}

static double scan_unusual(const char *word)
{
	if (string_after(word, "max") || string_after(word, "unlimited") ||
	    string_after(word, "-1"))
		return INFINITY;
	return isdigit((u8)*word) ? strtod(word, NULL) : NAN;
}

double scan_number(char **at)
{
	char *word, *end;
	u64 whole = 0;

	if (!*at)
		return NAN;
	word = skip_blanks(*at);
	for (end = word; *end >= '0' && *end <= '9'; end++)
		whole = whole * 10 + (*end - '0');
	*at = word_end(end);
	return end == *at && end > word && end - word < 20 ? whole : scan_unusual(word);
}

double scan_after(const char *text, const char *key)
{
	for (const char *line = text; line && *line;
	     line = strchrnul(line, '\n'), line += !!*line) {
		char *rest = (char *)string_after(line, key);

		if (rest)
			return scan_number(&rest);
	}
	return NAN;
}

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
