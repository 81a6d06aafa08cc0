// SPDX-License-Identifier: MIT
#include "common/proc/scan.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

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

bool scan_list_has(const char *list, const char *item)
{
	for (; *list; list = strchrnul(list, ','), list += !!*list) {
		const char *rest = string_after(list, item);

		if (rest && (!*rest || *rest == ','))
			return true;
	}
	return false;
}
