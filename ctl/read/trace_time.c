// SPDX-License-Identifier: MIT
#include "ctl/read/trace_time.h"

#include <ctype.h>

#include "common/base/error.h"
#include "common/base/units.h"

#define DAY (86400 * SECOND)

/* Adds an optional decimal fraction, exactly: a double would lose nanoseconds. */
static bool add_fraction(const char *text, u64 *time)
{
	u64 scale = SECOND;

	if (*text == '.')
		for (text++; isdigit((u8)*text); text++)
			*time += (*text - '0') * (scale /= 10);
	return !*text;
}

static bool parse_clock(const char *text, u64 first_time, u64 *time)
{
	static const char *const formats[] = { "%F %T", "%FT%T", "%F %R", "%FT%R", "%T", "%R" };
	time_t seconds;

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		struct tm local = local_time(first_time);
		const char *rest;

		local.tm_sec = 0;
		local.tm_isdst = -1;
		rest = strptime(text, formats[i], &local);
		seconds = rest ? mktime(&local) : -1;
		*time = seconds * SECOND;
		if (seconds < 0 || seconds > (time_t)(INT64_MAX / SECOND) ||
		    !add_fraction(rest, time))
			continue;
		/* A time of day well before the trace's start means the next day. */
		if (formats[i][1] != 'F' && *time + DAY / 2 < first_time)
			*time += DAY;
		return true;
	}
	return false;
}

/* No trace lasts 30 years, so a number of ten or more digits counts from 1970. */
static bool parse_epoch_time(const char *text, u64 *time)
{
	size_t digits = strspn(text, "0123456789");

	*time = strtoull(text, NULL, 10);
	if (digits == 10 && *time < INT64_MAX / SECOND) {
		*time *= SECOND;
		return add_fraction(text + digits, time);
	}
	return digits > 10 && digits < 20 && !text[digits];
}

int parse_trace_time(const char *text, struct trace *trace, u64 *time)
{
	u64 first = trace_first_time(trace) ?: now_ns(CLOCK_REALTIME), offset;

	if (parse_epoch_time(text, time) || parse_clock(text, first, time))
		return 0;
	if (parse_duration(text + (*text == '-' || *text == '+'), SECOND, &offset))
		return fail(-EINVAL,
			    "'%s' is not a time; write it like 1.5s (from the start), -2s (from "
			    "the end), 14:03:27.5 or nanoseconds since 1970",
			    text);
	*time = *text == '-' ? max(trace_last_time(trace), offset + 1) - offset : first + offset;
	return 0;
}
