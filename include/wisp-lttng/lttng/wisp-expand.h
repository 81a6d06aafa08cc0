/* SPDX-License-Identifier: MIT */
/*
 * What the macros of <lttng/tracepoint.h> turn into. Nothing here is for programs to use.
 *
 * Each field macro becomes a comma and a row, so that a list of fields can be gone over in passes:
 * (way, name, shape, scalar, count, labels, C type, expression, length).
 */
#ifndef WISP_LTTNG_EXPAND_H
#define WISP_LTTNG_EXPAND_H

#pragma GCC system_header

#include <wisp/probe-class.h>
#include <wisp/probe-fields.h>

/* clang-format off */

/* An "integer" may be a pointer, which is class 5 to the compiler. */
#define WISP_LTTNG_SCALAR_(type, flags) \
	(sizeof(type) | (flags) | \
	 (__builtin_classify_type((type)0) != 5 && (type)-1 < (type)1 ? WISP_SCALAR_SIGNED : 0))

#define WISP_LTTNG_INTEGER_(flags, type, name, value) \
	, (VALUE_, #name, SCALAR, WISP_LTTNG_SCALAR_(type, flags), 0, wisp_no_labels, type, (value), ~)
#define WISP_LTTNG_FLOAT_(flags, type, name, value) \
	, (VALUE_, #name, SCALAR, sizeof(type) | WISP_SCALAR_FLOAT | (flags), 0, wisp_no_labels, \
	   type, (value), ~)
#define WISP_LTTNG_ENUM_(flags, provider, enum_name, type, name, value) \
	, (VALUE_, #name, SCALAR, WISP_LTTNG_SCALAR_(type, flags), 0, \
	   WISP_NAMED_(labels, provider, enum_name), type, (type)(value), ~)
#define WISP_LTTNG_STRING_(flags, name, value) \
	, (ADDRESS_, #name, STRING, 1 | WISP_SCALAR_TEXT | (flags), 0, wisp_no_labels, ~, (value), ~)
#define WISP_LTTNG_ARRAY_(flags, type, name, value, count) \
	, (ADDRESS_, #name, ARRAY, WISP_LTTNG_SCALAR_(type, flags), count, wisp_no_labels, ~, \
	   (value), ~)
#define WISP_LTTNG_SEQUENCE_(flags, type, name, value, length_type, length) \
	, (SPAN_, #name, SEQUENCE, WISP_LTTNG_SCALAR_(type, flags), sizeof(length_type), \
	   wisp_no_labels, ~, (value), (uint64_t)(length_type)(length))

#define WISP_LTTNG_ROW_(pass, index, row) WISP_LTTNG_ROW_OPEN_(pass, index, WISP_OPEN_ row)
#define WISP_LTTNG_ROW_OPEN_(pass, ...) pass(__VA_ARGS__)
#define WISP_LTTNG_EACH_(pass, list) \
	WISP_FIELDS_OF_(WISP_LTTNG_ROW_, WISP_COUNT_ list, pass, WISP_OPEN_ list, ~)

/* Labels. The type's first member gives their number. */
#define WISP_LTTNG_LABEL_TYPE_(index, label, first, last) \
	int64_t range##index[2]; char text##index[sizeof(label)];
#define WISP_LTTNG_LABEL_(index, label, first, last) { (int64_t)(first), (int64_t)(last) }, label,
#define WISP_LTTNG_LABELS_(provider, name, list) \
	static const struct __attribute__((packed)) { \
		char counted[WISP_COUNT_ list + 1]; \
		WISP_LTTNG_EACH_(WISP_LTTNG_LABEL_TYPE_, list) \
	} WISP_NAMED_(labels, provider, name) __attribute__((unused)) = { \
		"", WISP_LTTNG_EACH_(WISP_LTTNG_LABEL_, list) \
	};
static const struct { char counted[1]; } wisp_no_labels __attribute__((unused)) = { "" };

/* The passes over fields. */
#define WISP_LTTNG_DESCRIBE_TYPE_(index, way, name, ...) \
	uint8_t shape##index; uint16_t scalar##index; uint32_t count##index; \
	char text##index[sizeof(name)];
#define WISP_LTTNG_DESCRIBE_(index, way, name, shape, scalar, count, ...) \
	WISP_SHAPE_##shape, scalar, count, name,
#define WISP_LTTNG_FIND_LABELS_(index, way, name, shape, scalar, count, labels, ...) \
	{ labels.counted + sizeof(labels.counted), sizeof(labels.counted) - 1 },
#define WISP_LTTNG_LABELS_SIZE_(index, way, name, shape, scalar, count, labels, ...) + sizeof(labels)

#define WISP_LTTNG_PARAMETER_(index, way, name, shape, scalar, count, labels, type, ...) \
	WISP_LTTNG_PARAMETER_##way(wisp_##index, type)
#define WISP_LTTNG_PARAMETER_VALUE_(name, type)   , type name
#define WISP_LTTNG_PARAMETER_ADDRESS_(name, type) , const volatile void *name
#define WISP_LTTNG_PARAMETER_SPAN_(name, type)    , const volatile void *name, uint64_t name##_length

#define WISP_LTTNG_STORE_(index, way, ...) WISP_LTTNG_STORE_##way(wisp_##index)
#define WISP_LTTNG_STORE_VALUE_(name) \
	__builtin_memcpy(wisp_to, &name, sizeof(name)); wisp_to += sizeof(name);
#define WISP_LTTNG_STORE_ADDRESS_(name) WISP_LTTNG_STORE_VALUE_(name)
#define WISP_LTTNG_STORE_SPAN_(name) WISP_LTTNG_STORE_VALUE_(name) WISP_LTTNG_STORE_VALUE_(name##_length)

#define WISP_LTTNG_VALUE_(index, way, name, shape, scalar, count, labels, type, value, length) \
	WISP_LTTNG_VALUE_##way(value, length)
#define WISP_LTTNG_VALUE_VALUE_(value, length)   , value
#define WISP_LTTNG_VALUE_ADDRESS_(value, length) , value
#define WISP_LTTNG_VALUE_SPAN_(value, length)    , value, length

/* A tracepoint's arguments are up to ten pairs of type and name; or nothing, or `void`. */
#define WISP_LTTNG_PAIRS_(m, list) WISP_LTTNG_PAIRS_OF_(m, WISP_LTTNG_COUNT_ list, WISP_OPEN_ list, ~)
#define WISP_LTTNG_COUNT_(...) WISP_COUNT_(~, __VA_ARGS__)
#define WISP_LTTNG_PAIRS_OF_(...) WISP_LTTNG_PAIRS_RUN_(__VA_ARGS__)
#define WISP_LTTNG_PAIRS_RUN_(m, count, ...) WISP_LTTNG_PAIRS_##count(m, __VA_ARGS__)
#define WISP_LTTNG_PAIRS_1(...)
#define WISP_LTTNG_PAIRS_2(m, type, name, ...) m(type, name) WISP_LTTNG_PAIRS_1(m, __VA_ARGS__)
#define WISP_LTTNG_PAIRS_4(m, type, name, ...) m(type, name) WISP_LTTNG_PAIRS_2(m, __VA_ARGS__)
#define WISP_LTTNG_PAIRS_6(m, type, name, ...) m(type, name) WISP_LTTNG_PAIRS_4(m, __VA_ARGS__)
#define WISP_LTTNG_PAIRS_8(m, type, name, ...) m(type, name) WISP_LTTNG_PAIRS_6(m, __VA_ARGS__)
#define WISP_LTTNG_PAIRS_10(m, type, name, ...) m(type, name) WISP_LTTNG_PAIRS_8(m, __VA_ARGS__)
#define WISP_LTTNG_PAIRS_12(m, type, name, ...) m(type, name) WISP_LTTNG_PAIRS_10(m, __VA_ARGS__)
#define WISP_LTTNG_PAIRS_14(m, type, name, ...) m(type, name) WISP_LTTNG_PAIRS_12(m, __VA_ARGS__)
#define WISP_LTTNG_PAIRS_16(m, type, name, ...) m(type, name) WISP_LTTNG_PAIRS_14(m, __VA_ARGS__)
#define WISP_LTTNG_PAIRS_18(m, type, name, ...) m(type, name) WISP_LTTNG_PAIRS_16(m, __VA_ARGS__)
#define WISP_LTTNG_PAIRS_20(m, type, name, ...) m(type, name) WISP_LTTNG_PAIRS_18(m, __VA_ARGS__)
#define WISP_LTTNG_DECLARE_(type, name) type name __attribute__((unused)),
#define WISP_LTTNG_PASS_(type, name) name,

#define WISP_LTTNG_PART_(section_name) __attribute__((section(section_name), unused))
#define WISP_LTTNG_FUNCTION_ static __inline__ __attribute__((unused, no_instrument_function))

/* All field expressions are arguments of one call, so C++ temporaries last until it is recorded. */
#define WISP_LTTNG_CLASS_(provider, name, arguments, list) \
	typedef char WISP_NAMED_(has_at_most_32_fields, provider, name) \
		[WISP_COUNT_ list <= WISP_FIELDS_MAX ? 1 : -1]; \
	\
	static const struct __attribute__((packed)) WISP_NAMED_(layout, provider, name) { \
		struct wisp_description_header head; \
		char text[sizeof(#provider ":" #name)]; \
		WISP_LTTNG_EACH_(WISP_LTTNG_DESCRIBE_TYPE_, list) \
	} WISP_NAMED_(class, provider, name) WISP_LTTNG_PART_("wisp_classes") = { \
		{ WISP_ABI_VERSION, WISP_DEFAULT_LEVEL, WISP_COUNT_ list, \
		  sizeof(struct WISP_NAMED_(layout, provider, name)) }, \
		#provider ":" #name, WISP_LTTNG_EACH_(WISP_LTTNG_DESCRIBE_, list) \
	}; \
	static const struct wisp_labels WISP_NAMED_(labels_of, provider, name)[] \
		__attribute__((unused)) = { WISP_LTTNG_EACH_(WISP_LTTNG_FIND_LABELS_, list) { 0, 0 } }; \
	enum { \
		WISP_NAMED_(size, provider, name) = sizeof(WISP_NAMED_(class, provider, name)) \
			WISP_LTTNG_EACH_(WISP_LTTNG_LABELS_SIZE_, list) \
	}; \
	\
	WISP_INLINE_ void WISP_NAMED_(store, provider, name)( \
		void (*wisp_send)(const void *) WISP_LTTNG_EACH_(WISP_LTTNG_PARAMETER_, list)) \
	{ \
		uint64_t wisp_arguments[2 * WISP_COUNT_ list + 1]; \
		char *wisp_to __attribute__((unused)) = (char *)wisp_arguments; \
		\
		WISP_LTTNG_EACH_(WISP_LTTNG_STORE_, list) \
		wisp_send(wisp_arguments); \
	} \
	WISP_INLINE_ void WISP_NAMED_(evaluate, provider, name)( \
		WISP_LTTNG_PAIRS_(WISP_LTTNG_DECLARE_, arguments) void (*wisp_send)(const void *)) \
	{ \
		WISP_NAMED_(store, provider, name)(wisp_send WISP_LTTNG_EACH_(WISP_LTTNG_VALUE_, list)); \
	}

#define WISP_LTTNG_LEVEL_TYPE_(provider, name) struct WISP_NAMED_(level_layout, provider, name)

#define WISP_LTTNG_INSTANCE_(class_provider, class_name, provider, name, arguments) \
	static const struct __attribute__((packed)) WISP_NAMED_(instance_layout, provider, name) { \
		struct wisp_description_header head; \
		char text[sizeof(#provider ":" #name)], of[sizeof(#class_provider ":" #class_name)]; \
	} WISP_NAMED_(instance, provider, name) WISP_LTTNG_PART_("wisp_instances") = { \
		{ WISP_ABI_VERSION, 0, 0, sizeof(struct WISP_NAMED_(instance_layout, provider, name)) }, \
		#provider ":" #name, #class_provider ":" #class_name \
	}; \
	WISP_LTTNG_LEVEL_TYPE_(provider, name) { \
		struct wisp_description_header head; \
		char text[sizeof(#provider ":" #name)]; \
	}; \
	extern const WISP_LTTNG_LEVEL_TYPE_(provider, name) WISP_NAMED_(level, provider, name) \
		__asm__("wisp_level_" #provider "__" #name) __attribute__((weak, visibility("hidden"))); \
	\
	static char WISP_NAMED_(description, provider, name) \
		[WISP_NAMED_(size, class_provider, class_name) + sizeof(#provider ":" #name)] \
		__attribute__((unused)); \
	WISP_SITE_DATA_(provider, name); \
	\
	WISP_LTTNG_FUNCTION_ __attribute__((cold)) void WISP_NAMED_(prepare, provider, name)(void) \
	{ \
		/* Or the compiler folds a short instance into the code, and drops its section. */ \
		__asm__("" : : "r"(&WISP_NAMED_(instance, provider, name))); \
		wisp_join_(WISP_NAMED_(description, provider, name), \
			   &WISP_NAMED_(instance, provider, name), \
			   &WISP_NAMED_(class, class_provider, class_name), \
			   &WISP_NAMED_(level, provider, name), \
			   WISP_NAMED_(labels_of, class_provider, class_name)); \
	} \
	WISP_LTTNG_FUNCTION_ void WISP_NAMED_(send, provider, name)(const void *wisp_arguments) \
	{ \
		__asm__ __volatile__( \
			WISP_SDT_NOTE_(#provider, #name, WISP_SEMAPHORE_SYMBOL_(provider, name), \
				       ".ascii \"8@" WISP_SDT_PLACE_(wisp_first) "\"\n") \
			: : [wisp_base] "r"(wisp_arguments), [wisp_first] "n"(0) : "memory"); \
		wisp_emit_(&WISP_NAMED_(event, provider, name), wisp_arguments); \
	} \
	WISP_INLINE_ void WISP_NAMED_(trace, provider, name)( \
		WISP_LTTNG_PAIRS_(WISP_LTTNG_DECLARE_, arguments) \
		int wisp_end_of_arguments __attribute__((unused))) \
	{ \
		WISP_NAMED_(evaluate, class_provider, class_name)( \
			WISP_LTTNG_PAIRS_(WISP_LTTNG_PASS_, arguments) WISP_NAMED_(send, provider, name)); \
	}

#define WISP_LTTNG_LEVEL_(provider, name, number) \
	const WISP_LTTNG_LEVEL_TYPE_(provider, name) WISP_NAMED_(level, provider, name) \
		WISP_LTTNG_PART_("wisp_levels") = { \
		{ WISP_ABI_VERSION, number, 0, sizeof(WISP_LTTNG_LEVEL_TYPE_(provider, name)) }, \
		#provider ":" #name \
	};

#define WISP_LTTNG_ENABLED_(provider, name) \
	wisp_wanted_(&WISP_NAMED_(event, provider, name), &WISP_NAMED_(semaphore, provider, name), \
		     WISP_NAMED_(prepare, provider, name))
#define WISP_LTTNG_FIRE_(provider, name, ...) WISP_NAMED_(trace, provider, name)(__VA_ARGS__)
/* Each source file has its own descriptor, and the caller may have tested another's. */
#define WISP_LTTNG_DO_(provider, name, ...) \
	((void)WISP_LTTNG_ENABLED_(provider, name), WISP_LTTNG_FIRE_(provider, name, __VA_ARGS__))
#define WISP_LTTNG_TRACE_(provider, name, ...) \
	do { \
		if (WISP_LTTNG_ENABLED_(provider, name)) \
			WISP_LTTNG_FIRE_(provider, name, __VA_ARGS__); \
	} while (0)
/* clang-format on */

#endif
