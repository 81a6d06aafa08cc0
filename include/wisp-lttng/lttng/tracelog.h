/* SPDX-License-Identifier: MIT */
/* lttng_ust_tracelog(3): a message with a level and its place in the source. */
#ifndef WISP_LTTNG_TRACELOG_H
#define WISP_LTTNG_TRACELOG_H

#include <lttng/wisp-message.h>

/* clang-format off */
#define WISP_TRACELOG_ARGUMENTS_ \
	LTTNG_UST_TP_ARGS(const char *, file, int, line, const char *, function, \
			  const struct wisp_message *, message)

LTTNG_UST_TRACEPOINT_EVENT_CLASS(lttng_ust_tracelog, any, WISP_TRACELOG_ARGUMENTS_,
	LTTNG_UST_TP_FIELDS(
		lttng_ust_field_integer(int, line, line)
		lttng_ust_field_string(file, file)
		lttng_ust_field_string(func, function)
		lttng_ust_field_sequence_text(char, msg, message->text, unsigned int, message->length)))

#define WISP_TRACELOG_EVENT_(level) \
	LTTNG_UST_TRACEPOINT_EVENT_INSTANCE(lttng_ust_tracelog, any, lttng_ust_tracelog, level, \
					    WISP_TRACELOG_ARGUMENTS_) \
	LTTNG_UST_TRACEPOINT_LOGLEVEL(lttng_ust_tracelog, level, level)

WISP_TRACELOG_EVENT_(LTTNG_UST_TRACEPOINT_LOGLEVEL_EMERG)
WISP_TRACELOG_EVENT_(LTTNG_UST_TRACEPOINT_LOGLEVEL_ALERT)
WISP_TRACELOG_EVENT_(LTTNG_UST_TRACEPOINT_LOGLEVEL_CRIT)
WISP_TRACELOG_EVENT_(LTTNG_UST_TRACEPOINT_LOGLEVEL_ERR)
WISP_TRACELOG_EVENT_(LTTNG_UST_TRACEPOINT_LOGLEVEL_WARNING)
WISP_TRACELOG_EVENT_(LTTNG_UST_TRACEPOINT_LOGLEVEL_NOTICE)
WISP_TRACELOG_EVENT_(LTTNG_UST_TRACEPOINT_LOGLEVEL_INFO)
WISP_TRACELOG_EVENT_(LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_SYSTEM)
WISP_TRACELOG_EVENT_(LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_PROGRAM)
WISP_TRACELOG_EVENT_(LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_PROCESS)
WISP_TRACELOG_EVENT_(LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_MODULE)
WISP_TRACELOG_EVENT_(LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_UNIT)
WISP_TRACELOG_EVENT_(LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_FUNCTION)
WISP_TRACELOG_EVENT_(LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_LINE)
WISP_TRACELOG_EVENT_(LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG)

#define WISP_TRACELOG_(level, make, ...) \
	do { \
		if (lttng_ust_tracepoint_enabled(lttng_ust_tracelog, level)) { \
			struct wisp_message wisp_made; \
			make(&wisp_made, __VA_ARGS__); \
			WISP_LTTNG_FIRE_(lttng_ust_tracelog, level, __FILE__, __LINE__, __func__, \
					 &wisp_made, 0); \
			wisp_message_free_(&wisp_made); \
		} \
	} while (0)
/* clang-format on */

#define lttng_ust_tracelog(level, ...) WISP_TRACELOG_(level, wisp_message_printf_, __VA_ARGS__)
#define lttng_ust_vtracelog(level, format, list) \
	WISP_TRACELOG_(level, wisp_message_vprintf_, format, list)

#ifdef WISP_LTTNG_OLD_NAMES_H
#define tracelog(...) lttng_ust_tracelog(__VA_ARGS__)
#define vtracelog(...) lttng_ust_vtracelog(__VA_ARGS__)
#endif

#endif
