/* SPDX-License-Identifier: MIT */
/*
 * Probes for C99 and C++11 programs. They link nothing and run without wisp installed.
 *
 *	WISP_EVENT(shop, order, (u64, id), (u32, qty), (str, item));
 *
 *	wisp_trace(shop, order, id, 3, "tea");
 *
 *	type				arguments
 *	u8..u64, s8..s64, x8..x64	an unsigned, signed or hexadecimal integer
 *	f32, f64			a float, a double
 *	ptr				any pointer; only the address is recorded
 *	str				a string, or NULL
 *	text				characters and their number
 *	bytes				memory and its size
 *	array(u32, 4)			a pointer to that many numbers
 *	sequence(u32)			a pointer to numbers, and how many
 *	enum(u8, (idle, 0), (busy, 1))	an integer, shown with its label
 */
#ifndef WISP_PROBE_H
#define WISP_PROBE_H

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include <wisp/probe-fields.h>

#define WISP_ARGUMENTS_MAX 28 /* the compiler's limit on the operands of an asm */
#define WISP_TRACEF_BYTES_MAX 1024

/*
 * Defines an event, at file scope or in a named namespace:
 * WISP_EVENT(provider, name, (type, field)...).
 */
#define WISP_EVENT(...) WISP_EVENT_LEVEL(WISP_DEFAULT_LEVEL, __VA_ARGS__)

/* The same, with an enum wisp_level first. */
#define WISP_EVENT_LEVEL(level, provider, ...) \
	WISP_DEFINE_NAMED_(level, provider, WISP_FIRST_(__VA_ARGS__, ~), (__VA_ARGS__))

/* Whether anyone is recording the event. */
#define wisp_enabled(provider, name)                                                               \
	wisp_wanted_(&WISP_NAMED_(event, provider, name), &WISP_NAMED_(semaphore, provider, name), \
		     0)

/* wisp_trace(provider, name, arguments...). They are not evaluated while the probe is off. */
#define wisp_trace(...) WISP_TRACE_(__VA_ARGS__, 0)

/* Records wisp:tracef, with a message made as by printf. */
#define wisp_tracef(...)                           \
	do {                                       \
		if (wisp_enabled(wisp, tracef))    \
			wisp_tracef_(__VA_ARGS__); \
	} while (0)

#define WISP_FIRST_(first, ...) first
#define WISP_DEFINE_NAMED_(level, provider, name, list) WISP_DEFINE_(level, provider, name, list)
#define WISP_TRACE_(provider, name, ...)                                 \
	do {                                                             \
		if (wisp_enabled(provider, name))                        \
			WISP_NAMED_(trace, provider, name)(__VA_ARGS__); \
	} while (0)

WISP_EVENT_LEVEL(WISP_DEBUG, wisp, tracef, (str, msg));

static __inline__ __attribute__((format(printf, 1, 2), unused, no_instrument_function)) void
wisp_tracef_(const char *wisp_format, ...)
{
	char wisp_message[WISP_TRACEF_BYTES_MAX + sizeof(WISP_CUT_MARK)];
	int wisp_errno = errno, wisp_length;
	va_list wisp_list;

	va_start(wisp_list, wisp_format);
	wisp_length = vsnprintf(wisp_message, WISP_TRACEF_BYTES_MAX + 1, wisp_format, wisp_list);
	va_end(wisp_list);
	if (wisp_length > WISP_TRACEF_BYTES_MAX)
		__builtin_memcpy(wisp_message + WISP_TRACEF_BYTES_MAX, WISP_CUT_MARK,
				 sizeof(WISP_CUT_MARK));
	WISP_NAMED_(trace, wisp, tracef)(wisp_length < 0 ? wisp_format : wisp_message, 0);
	errno = wisp_errno;
}

#endif
