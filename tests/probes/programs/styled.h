/* SPDX-License-Identifier: MIT */
/* An event as LTTng's users write it. */
#undef TRACEPOINT_PROVIDER
#define TRACEPOINT_PROVIDER styled
#undef TRACEPOINT_INCLUDE
#define TRACEPOINT_INCLUDE "styled.h"

#if !defined(STYLED_H) || defined(TRACEPOINT_HEADER_MULTI_READ)
#define STYLED_H

#include <lttng/tracepoint.h>

/* clang-format off */
TRACEPOINT_EVENT(styled, all, TP_ARGS(const char *, name, const short *, numbers),
	TP_FIELDS(ctf_integer(char, first, name[0])
		  ctf_integer_nowrite(int, hidden, 1)
		  ctf_string(name, name)
		  ctf_sequence(short, some, numbers, unsigned int, 2)
		  ctf_array(short, three, numbers, 3)
		  ctf_float(double, half, numbers[2] / 4.0)))
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
