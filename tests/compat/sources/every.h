/* SPDX-License-Identifier: MIT */
/* Every kind of field, class and instance, in the old spelling, which is made of the new. */
#undef TRACEPOINT_PROVIDER
#define TRACEPOINT_PROVIDER every
#undef TRACEPOINT_INCLUDE
#define TRACEPOINT_INCLUDE "every.h"

#if !defined(EVERY_H) || defined(TRACEPOINT_HEADER_MULTI_READ)
#define EVERY_H

#include <stdbool.h>

#include <lttng/tracepoint.h>

/* clang-format off */
TRACEPOINT_ENUM(every, mood, TP_ENUM_VALUES(
	ctf_enum_auto("none")
	ctf_enum_value("calm", 5)
	ctf_enum_auto("next")
	ctf_enum_range("wild \"and\" free", 10, 20)
	ctf_enum_value("low", -2)))

TRACEPOINT_EVENT(every, field, TP_ARGS(int, n, const short *, list, const char *, text),
	TP_FIELDS(
		ctf_integer(int, plain, -n)
		ctf_integer(bool, truth, n > 5)
		ctf_integer_hex(const void *, pointer, (const void *)0x1234)
		ctf_integer_network(unsigned short, port, n)
		ctf_integer_network_hex(unsigned int, address, n)
		ctf_integer_nowrite(int, secret, n)
		ctf_float(float, single, n / 4.0)
		ctf_float_nowrite(double, hidden, n)
		ctf_string(string, text)
		ctf_string_nowrite(unseen, text)
		ctf_enum(every, mood, int, mood, n)
		ctf_enum_nowrite(every, mood, int, inner, n)
		ctf_array(short, array, list, 2)
		ctf_array_hex(short, array_hex, list, 2)
		ctf_array_network(short, array_network, list, 2)
		ctf_array_nowrite(short, array_hidden, list, 2)
		ctf_array_text(char, letters, text, 3)
		ctf_sequence(short, sequence, list, unsigned char, 3)
		ctf_sequence_hex(short, sequence_hex, list, size_t, 1)
		ctf_sequence_network(short, sequence_network, list, unsigned int, 2)
		ctf_sequence_nowrite(short, sequence_hidden, list, size_t, 2)
		ctf_sequence_text(char, slice, text, size_t, strlen(text))))

TRACEPOINT_EVENT(every, bare, TP_ARGS(void), TP_FIELDS())

TRACEPOINT_EVENT_CLASS(every, pair, TP_ARGS(int, a, int, b),
	TP_FIELDS(ctf_integer(long, sum, a + b) ctf_enum(every, mood, int, mood, a)))
TRACEPOINT_EVENT_INSTANCE(every, pair, grave, TP_ARGS(int, a, int, b))
TRACEPOINT_EVENT_INSTANCE(every, pair, slight, TP_ARGS(int, a, int, b))
TRACEPOINT_LOGLEVEL(every, grave, TRACE_CRIT)
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
