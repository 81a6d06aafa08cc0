/* SPDX-License-Identifier: MIT */
/* The event of filtered.c, in LTTng's spelling. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER both
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "provider.h"

#if !defined(BOTH_PROVIDER_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define BOTH_PROVIDER_H

#include <lttng/tracepoint.h>

/* clang-format off */
LTTNG_UST_TRACEPOINT_EVENT(both, event,
	LTTNG_UST_TP_ARGS(uint32_t, id, int64_t, n, uint8_t, small, double, real, const char *, word,
			  const int32_t *, list, size_t, length),
	LTTNG_UST_TP_FIELDS(
		lttng_ust_field_integer(uint32_t, id, id)
		lttng_ust_field_integer(int64_t, n, n)
		lttng_ust_field_integer(uint8_t, small, small)
		lttng_ust_field_float(double, real, real)
		lttng_ust_field_string(word, word)
		lttng_ust_field_sequence(int32_t, list, list, size_t, length)))
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
