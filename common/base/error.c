// SPDX-License-Identifier: MIT
#include "common/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/base/text.h"

#define LINE_MAX_BYTES 1024

static __thread char line[LINE_MAX_BYTES];

void failure_set(int cause, const char *format, ...)
{
	char next[LINE_MAX_BYTES];
	va_list arguments;
	size_t length;

	va_start(arguments, format);
	length = vsnprintf(next, sizeof(next), format, arguments);
	va_end(arguments);
	if (cause && length < sizeof(next))
		snprintf(next + length, sizeof(next) - length, ": %s", strerror(cause));
	memcpy(line, next, sizeof(line));
}

const char *failure(void)
{
	return line;
}

void failure_restore(char **kept)
{
	failure_set(0, "%s", *kept ?: line);
	free(*kept);
}

void complain(const char *format, ...)
{
	autotext struct text raw = {}, safe = {};

	text_add_arguments(&raw, format);
	text_add_printable(&safe, raw.bytes, raw.length);
	fprintf(stderr, "%s: %s\n", program_invocation_short_name, text_string(&safe));
}
