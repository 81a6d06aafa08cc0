/* SPDX-License-Identifier: MIT */
/*
 * LTTng-UST's macros, as lttng-ust(3) describes them, over wisp's probes. A provider needs no
 * object file of its own here: the definitions in its header are complete.
 */
#ifndef WISP_LTTNG_TRACEPOINT_H
#define WISP_LTTNG_TRACEPOINT_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <lttng/wisp-expand.h>

/* clang-format off */
enum {
	LTTNG_UST_TRACEPOINT_LOGLEVEL_EMERG,
	LTTNG_UST_TRACEPOINT_LOGLEVEL_ALERT,
	LTTNG_UST_TRACEPOINT_LOGLEVEL_CRIT,
	LTTNG_UST_TRACEPOINT_LOGLEVEL_ERR,
	LTTNG_UST_TRACEPOINT_LOGLEVEL_WARNING,
	LTTNG_UST_TRACEPOINT_LOGLEVEL_NOTICE,
	LTTNG_UST_TRACEPOINT_LOGLEVEL_INFO,
	LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_SYSTEM,
	LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_PROGRAM,
	LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_PROCESS,
	LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_MODULE,
	LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_UNIT,
	LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_FUNCTION,
	LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_LINE,
	LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG,
	LTTNG_UST_TRACEPOINT_LOGLEVEL_DEFAULT = LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_LINE
};

#define LTTNG_UST_TP_ARGS(...) (__VA_ARGS__)
#define LTTNG_UST_TP_FIELDS(...) (~ __VA_ARGS__)
#define LTTNG_UST_TP_ENUM_VALUES(...) (~ __VA_ARGS__)

#define LTTNG_UST_TRACEPOINT_ENUM(provider, name, values) WISP_LTTNG_LABELS_(provider, name, values)
#define LTTNG_UST_TRACEPOINT_EVENT_CLASS(provider, name, arguments, fields) \
	WISP_LTTNG_CLASS_(provider, name, arguments, fields)
#define LTTNG_UST_TRACEPOINT_EVENT_INSTANCE(class_provider, class_name, provider, name, arguments) \
	WISP_LTTNG_INSTANCE_(class_provider, class_name, provider, name, arguments)
#define LTTNG_UST_TRACEPOINT_EVENT(provider, name, arguments, fields) \
	WISP_LTTNG_CLASS_(provider, name, arguments, fields) \
	WISP_LTTNG_INSTANCE_(provider, name, provider, name, arguments)
#define LTTNG_UST_TRACEPOINT_LOGLEVEL(provider, name, level) WISP_LTTNG_LEVEL_(provider, name, level)
#define LTTNG_UST_TRACEPOINT_MODEL_EMF_URI(provider, name, uri)

#define lttng_ust_tracepoint_enabled(provider, name) WISP_LTTNG_ENABLED_(provider, name)
#define lttng_ust_do_tracepoint(...) WISP_LTTNG_DO_(__VA_ARGS__, 0)
#define lttng_ust_tracepoint(...) WISP_LTTNG_TRACE_(__VA_ARGS__, 0)

#define lttng_ust_field_enum_value(label, value) , (label, value, value)
#define lttng_ust_field_enum_range(label, first, last) , (label, first, last)
#define lttng_ust_field_enum_auto(label) , (label, 1, 0)
#define lttng_ust_field_unused(expression)

#define lttng_ust_field_integer(...) WISP_LTTNG_INTEGER_(0, __VA_ARGS__)
#define lttng_ust_field_integer_hex(...) WISP_LTTNG_INTEGER_(WISP_SCALAR_HEX, __VA_ARGS__)
#define lttng_ust_field_integer_network(...) \
	WISP_LTTNG_INTEGER_(WISP_SCALAR_BIG_ENDIAN, __VA_ARGS__)
#define lttng_ust_field_integer_network_hex(...) \
	WISP_LTTNG_INTEGER_(WISP_SCALAR_BIG_ENDIAN | WISP_SCALAR_HEX, __VA_ARGS__)
#define lttng_ust_field_integer_nowrite(...) WISP_LTTNG_INTEGER_(WISP_SCALAR_HIDDEN, __VA_ARGS__)
#define lttng_ust_field_float(...) WISP_LTTNG_FLOAT_(0, __VA_ARGS__)
#define lttng_ust_field_float_nowrite(...) WISP_LTTNG_FLOAT_(WISP_SCALAR_HIDDEN, __VA_ARGS__)
#define lttng_ust_field_string(...) WISP_LTTNG_STRING_(0, __VA_ARGS__)
#define lttng_ust_field_string_nowrite(...) WISP_LTTNG_STRING_(WISP_SCALAR_HIDDEN, __VA_ARGS__)
#define lttng_ust_field_enum(...) WISP_LTTNG_ENUM_(0, __VA_ARGS__)
#define lttng_ust_field_enum_nowrite(...) WISP_LTTNG_ENUM_(WISP_SCALAR_HIDDEN, __VA_ARGS__)
#define lttng_ust_field_array(...) WISP_LTTNG_ARRAY_(0, __VA_ARGS__)
#define lttng_ust_field_array_nowrite(...) WISP_LTTNG_ARRAY_(WISP_SCALAR_HIDDEN, __VA_ARGS__)
#define lttng_ust_field_array_hex(...) WISP_LTTNG_ARRAY_(WISP_SCALAR_HEX, __VA_ARGS__)
#define lttng_ust_field_array_nowrite_hex(...) \
	WISP_LTTNG_ARRAY_(WISP_SCALAR_HIDDEN | WISP_SCALAR_HEX, __VA_ARGS__)
#define lttng_ust_field_array_network(...) WISP_LTTNG_ARRAY_(WISP_SCALAR_BIG_ENDIAN, __VA_ARGS__)
#define lttng_ust_field_array_network_nowrite(...) \
	WISP_LTTNG_ARRAY_(WISP_SCALAR_BIG_ENDIAN | WISP_SCALAR_HIDDEN, __VA_ARGS__)
#define lttng_ust_field_array_network_hex(...) \
	WISP_LTTNG_ARRAY_(WISP_SCALAR_BIG_ENDIAN | WISP_SCALAR_HEX, __VA_ARGS__)
#define lttng_ust_field_array_network_nowrite_hex(...) \
	WISP_LTTNG_ARRAY_(WISP_SCALAR_BIG_ENDIAN | WISP_SCALAR_HIDDEN | WISP_SCALAR_HEX, __VA_ARGS__)
#define lttng_ust_field_array_text(...) WISP_LTTNG_ARRAY_(WISP_SCALAR_TEXT, __VA_ARGS__)
#define lttng_ust_field_array_text_nowrite(...) \
	WISP_LTTNG_ARRAY_(WISP_SCALAR_TEXT | WISP_SCALAR_HIDDEN, __VA_ARGS__)
#define lttng_ust_field_sequence(...) WISP_LTTNG_SEQUENCE_(0, __VA_ARGS__)
#define lttng_ust_field_sequence_nowrite(...) WISP_LTTNG_SEQUENCE_(WISP_SCALAR_HIDDEN, __VA_ARGS__)
#define lttng_ust_field_sequence_hex(...) WISP_LTTNG_SEQUENCE_(WISP_SCALAR_HEX, __VA_ARGS__)
#define lttng_ust_field_sequence_nowrite_hex(...) \
	WISP_LTTNG_SEQUENCE_(WISP_SCALAR_HIDDEN | WISP_SCALAR_HEX, __VA_ARGS__)
#define lttng_ust_field_sequence_network(...) \
	WISP_LTTNG_SEQUENCE_(WISP_SCALAR_BIG_ENDIAN, __VA_ARGS__)
#define lttng_ust_field_sequence_network_nowrite(...) \
	WISP_LTTNG_SEQUENCE_(WISP_SCALAR_BIG_ENDIAN | WISP_SCALAR_HIDDEN, __VA_ARGS__)
#define lttng_ust_field_sequence_network_hex(...) \
	WISP_LTTNG_SEQUENCE_(WISP_SCALAR_BIG_ENDIAN | WISP_SCALAR_HEX, __VA_ARGS__)
#define lttng_ust_field_sequence_network_nowrite_hex(...) \
	WISP_LTTNG_SEQUENCE_(WISP_SCALAR_BIG_ENDIAN | WISP_SCALAR_HIDDEN | WISP_SCALAR_HEX, __VA_ARGS__)
#define lttng_ust_field_sequence_text(...) WISP_LTTNG_SEQUENCE_(WISP_SCALAR_TEXT, __VA_ARGS__)
#define lttng_ust_field_sequence_text_nowrite(...) \
	WISP_LTTNG_SEQUENCE_(WISP_SCALAR_TEXT | WISP_SCALAR_HIDDEN, __VA_ARGS__)

#if !defined(LTTNG_UST_COMPAT_API_VERSION) || LTTNG_UST_COMPAT_API_VERSION == 0
#include <lttng/wisp-old-names.h>
#endif
/* clang-format on */

#endif
