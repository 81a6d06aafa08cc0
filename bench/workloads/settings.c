// SPDX-License-Identifier: MIT
#include "bench/workloads/settings.h"

#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool take(const struct setting *setting, const char *word)
{
	size_t length = strlen(setting->name);
	double value;
	char *end;

	if (strncmp(word, setting->name, length) || word[length] != '=')
		return false;
	value = strtod(word + length + 1, &end);
	if (*end || end == word + length + 1 || !(value >= 0))
		return false;
	*setting->value = value;
	return true;
}

void settings_read(const struct setting *table, char **arguments)
{
	while (*++arguments) {
		const struct setting *setting = table;

		while (setting->name && !take(setting, *arguments))
			setting++;
		if (setting->name)
			continue;
		warnx("'%s' is not NAME=NUMBER with one of these names:", *arguments);
		for (setting = table; setting->name; setting++)
			fprintf(stderr, "  %-10s %s\n", setting->name, setting->meaning);
		exit(2);
	}
}
