// SPDX-License-Identifier: MIT
#include "common/base/units.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "common/base/error.h"

struct unit {
	const char *name;
	u64 scale;
};

/* In rising order. Of the names for one scale, the first is shown. */
static const struct unit size_units[] = {
	{ "B", 1 },	     { "KiB", KIB },
	{ "k", KIB },	     { "kB", KIB },
	{ "MiB", MIB },	     { "M", MIB },
	{ "MB", MIB },	     { "GiB", GIB },
	{ "G", GIB },	     { "GB", GIB },
	{ "TiB", KIB *GIB }, { "T", KIB *GIB },
	{ "TB", KIB *GIB },  {},
};

static const struct unit time_units[] = {
	{ "ns", 1 },
	{ "us", MICROSECOND },
	{ "µs", MICROSECOND },
	{ "ms", MILLISECOND },
	{ "s", SECOND },
	{ "min", 60 * SECOND },
	{ "m", 60 * SECOND },
	{ "h", 3600 * SECOND },
	{ "d", 86400 * SECOND },
	{},
};

int parse_number(const char *text, u64 limit, u64 *number)
{
	char *end;

	errno = 0;
	*number = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
	if (!isdigit((u8)*text) || *end || errno || *number > limit)
		return fail(-EINVAL, "'%s' is not a whole number from 0 to %llu", text, limit);
	return 0;
}

static bool parse_scaled(const char *text, const struct unit *units, u64 bare_unit, u64 *value)
{
	u64 scale = 0;
	long double number;
	char *suffix;

	if (!isdigit((u8)text[*text == '.']))
		return false;
	number = strtold(text, &suffix);
	if (!*suffix)
		scale = bare_unit;
	suffix += *suffix == ' ';
	for (; units->name; units++)
		if (!strcasecmp(suffix, units->name))
			scale = units->scale;
	if (!scale || number * scale >= 0x1p63L)
		return false;
	*value = number * scale + 0.5L;
	return true;
}

int parse_size(const char *text, u64 *bytes)
{
	if (!parse_scaled(text, size_units, 1, bytes))
		return fail(-EINVAL, "'%s' is not a size; write it like 512k, 4M or 1GiB", text);
	return 0;
}

int parse_duration(const char *text, u64 bare_unit, u64 *nanoseconds)
{
	if (!parse_scaled(text, time_units, bare_unit, nanoseconds))
		return fail(-EINVAL, "'%s' is not a duration; write it like 250ms, 10s or 2h",
			    text);
	return 0;
}

struct shown show_count(u64 count)
{
	struct shown shown = {};
	char digits[24];
	int length = snprintf(digits, sizeof(digits), "%llu", count);
	char *to = shown.text;

	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*to++ = ',';
		*to++ = digits[i];
	}
	return shown;
}

static struct shown show_scaled(u64 value, const struct unit *units)
{
	const struct unit *best = units;
	struct shown shown;
	double scaled;

	for (; units->name && units->scale <= value; units++)
		if (units->scale > best->scale)
			best = units;
	scaled = (double)value / best->scale;
	snprintf(shown.text, sizeof(shown.text), "%.*f %s", best->scale > 1 && scaled < 100, scaled,
		 best->name);
	return shown;
}

struct shown show_size(u64 bytes)
{
	return show_scaled(bytes, size_units);
}

struct shown show_duration(u64 nanoseconds)
{
	return show_scaled(nanoseconds, time_units);
}

struct shown show_local_time(const char *format, u64 ns_since_1970)
{
	time_t seconds = ns_since_1970 / SECOND;
	struct shown shown = {};
	struct tm local;

	strftime(shown.text, sizeof(shown.text), format, localtime_r(&seconds, &local));
	return shown;
}
