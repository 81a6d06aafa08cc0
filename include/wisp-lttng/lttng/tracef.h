/* SPDX-License-Identifier: MIT */
/* lttng_ust_tracef(3): the printf of tracepoints. */
#ifndef WISP_LTTNG_TRACEF_H
#define WISP_LTTNG_TRACEF_H

#include <lttng/wisp-message.h>

/* clang-format off */
LTTNG_UST_TRACEPOINT_EVENT(lttng_ust_tracef, event,
	LTTNG_UST_TP_ARGS(const struct wisp_message *, message),
	LTTNG_UST_TP_FIELDS(
		lttng_ust_field_sequence_text(char, msg, message->text, unsigned int, message->length)))
LTTNG_UST_TRACEPOINT_LOGLEVEL(lttng_ust_tracef, event, LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG)

#define WISP_LTTNG_TRACEF_(make, ...) \
	do { \
		if (lttng_ust_tracepoint_enabled(lttng_ust_tracef, event)) { \
			struct wisp_message wisp_made; \
			make(&wisp_made, __VA_ARGS__); \
			WISP_LTTNG_FIRE_(lttng_ust_tracef, event, &wisp_made, 0); \
			wisp_message_free_(&wisp_made); \
		} \
	} while (0)
/* clang-format on */

#define lttng_ust_tracef(...) WISP_LTTNG_TRACEF_(wisp_message_printf_, __VA_ARGS__)
#define lttng_ust_vtracef(format, list) WISP_LTTNG_TRACEF_(wisp_message_vprintf_, format, list)

#ifdef WISP_LTTNG_OLD_NAMES_H
#define tracef(...) lttng_ust_tracef(__VA_ARGS__)
#define vtracef(...) lttng_ust_vtracef(__VA_ARGS__)
#endif

#endif
