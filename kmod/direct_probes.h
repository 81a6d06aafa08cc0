/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * Turns WISP_HEADER, one of the kernel's trace/events/ headers, into direct probes and WISP_FINDER,
 * which finds them. It reads the header once for each stage, with the kernel's own macros for the
 * fields. A class of events is left out where WISP_SKIP_class is defined as 1.
 */

/* A first reading gives the helpers that the header keeps for probes, and defines nothing else. */
#define NOTRACE
#include <linux/trace_events.h>
#include "kmod/compat.h"
#include "kmod/direct.h"
#include "kmod/scratch.h"
#define CREATE_TRACE_POINTS
#include WISP_HEADER
#undef CREATE_TRACE_POINTS
#define TRACE_HEADER_MULTI_READ

/* clang-format off */
#define WISP_UNLESS_0(...) __VA_ARGS__
#define WISP_UNLESS_1(...)
#define WISP_UNLESS_SKIPPED(class) __PASTE(WISP_UNLESS_, __is_defined(WISP_SKIP_##class))

/* Every way to declare an event comes down to WISP_CLASS and WISP_EVENT. */
#undef DECLARE_TRACE
#undef TRACE_EVENT_FLAGS
#undef TRACE_EVENT_PERF_PERM
#define DECLARE_TRACE(...)
#define TRACE_EVENT_NOP(...)
#define DEFINE_EVENT_NOP(...)
#define TRACE_EVENT_FLAGS(...)
#define TRACE_EVENT_PERF_PERM(...)
#define DECLARE_EVENT_CLASS(class, proto, args, fields, assign, print) \
	WISP_UNLESS_SKIPPED(class)(WISP_CLASS(class, PARAMS(proto), PARAMS(args), PARAMS(fields), PARAMS(assign)))
#define DEFINE_EVENT(class, name, ...) WISP_UNLESS_SKIPPED(class)(WISP_EVENT(class, name))
#define DEFINE_EVENT_FN DEFINE_EVENT
#define DEFINE_EVENT_PRINT DEFINE_EVENT
#define DEFINE_EVENT_CONDITION DEFINE_EVENT
#define TRACE_EVENT(name, proto, args, fields, assign, ...) \
	DECLARE_EVENT_CLASS(name, PARAMS(proto), PARAMS(args), PARAMS(fields), PARAMS(assign), ) \
	DEFINE_EVENT(name, name)
#define TRACE_EVENT_FN TRACE_EVENT
#define TRACE_EVENT_CONDITION(name, proto, args, condition, fields, assign, ...) \
	TRACE_EVENT(name, PARAMS(proto), PARAMS(args), PARAMS(fields), PARAMS(assign))
#define TRACE_EVENT_FN_COND TRACE_EVENT_CONDITION
#define WISP_EVENT(class, name)

#include <trace/stages/stage1_struct_define.h>
#define WISP_CLASS(class, proto, args, fields, assign) \
	struct wisp_raw_##class { \
		struct trace_entry common; \
		fields \
		char __data[]; \
	};
#include WISP_HEADER

#include <trace/stages/stage2_data_offsets.h>
#undef WISP_CLASS
#define WISP_CLASS(class, proto, args, fields, assign) \
	struct wisp_offsets_##class { \
		fields; \
	};
#include WISP_HEADER

#include <trace/stages/stage3_trace_output.h>
#include <trace/stages/stage5_get_offsets.h>
#undef WISP_CLASS
#define WISP_CLASS(class, proto, args, fields, assign) \
	static __always_inline int wisp_measure_##class(struct wisp_offsets_##class *__data_offsets, proto) \
	{ \
		struct wisp_raw_##class __maybe_unused *entry; \
		int __maybe_unused __item_length; \
		int __data_size = 0; \
		fields; \
		return __data_size; \
	}
#include WISP_HEADER

/* Locals have odd names because the tracepoint's arguments have all the good ones. */
#include <trace/stages/stage6_event_callback.h>
#undef WISP_CLASS
#define WISP_CLASS(class, proto, args, fields, assign) \
	static __maybe_unused void wisp_probe_##class(void *__site, proto) \
	{ \
		struct wisp_offsets_##class __maybe_unused __data_offsets; \
		struct wisp_raw_##class *entry; \
		u32 __size = sizeof(*entry) + wisp_measure_##class(&__data_offsets, args); \
		struct wisp_scratch *__scratch; \
		\
		wisp_probe_begin(); \
		__scratch = __size <= WISP_RAW_MAX ? wisp_scratch_enter() : NULL; \
		if (likely(__scratch)) { \
			entry = (void *)__scratch->raw; \
			fields \
			{ assign; } \
			wisp_emit(__site, __scratch, entry, __size); \
		} else { \
			wisp_miss(__site); \
		} \
		wisp_probe_end(); \
	}
#include WISP_HEADER

/* Read again, a header holds only events and declarations, so it can be a function's body. */
#undef WISP_CLASS
#undef WISP_EVENT
#define WISP_CLASS(...)
#define WISP_EVENT(class, event) \
	if (!strcmp(wanted, __stringify(TRACE_SYSTEM) ":" #event)) \
		return (struct wisp_direct_probe){ wisp_probe_##class, sizeof(struct wisp_raw_##class) };
wisp_direct_finder WISP_FINDER;
struct wisp_direct_probe WISP_FINDER(const char *wanted)
{
#include WISP_HEADER
	return (struct wisp_direct_probe){};
}
/* clang-format on */
