/* SPDX-License-Identifier: MIT */
/*
 * What each type of field turns into, for <wisp/probe.h>. Nothing here is for programs to use.
 *
 * A type is a row: (shape, C type, scalar, size for SDT, count, (labels)). An event's fields are
 * gone over in several passes, each a macro that says what one field adds to it.
 */
#ifndef WISP_PROBE_FIELDS_H
#define WISP_PROBE_FIELDS_H

#include <stddef.h>

#include <wisp/probe-each.h>
#include <wisp/probe-site.h>

/* clang-format off */
#define WISP_NUMBER_u8  uint8_t,  1, "1"
#define WISP_NUMBER_u16 uint16_t, 2, "2"
#define WISP_NUMBER_u32 uint32_t, 4, "4"
#define WISP_NUMBER_u64 uint64_t, 8, "8"
#define WISP_NUMBER_s8  int8_t,   1 | WISP_SCALAR_SIGNED, "-1"
#define WISP_NUMBER_s16 int16_t,  2 | WISP_SCALAR_SIGNED, "-2"
#define WISP_NUMBER_s32 int32_t,  4 | WISP_SCALAR_SIGNED, "-4"
#define WISP_NUMBER_s64 int64_t,  8 | WISP_SCALAR_SIGNED, "-8"
#define WISP_NUMBER_x8  uint8_t,  1 | WISP_SCALAR_HEX, "1"
#define WISP_NUMBER_x16 uint16_t, 2 | WISP_SCALAR_HEX, "2"
#define WISP_NUMBER_x32 uint32_t, 4 | WISP_SCALAR_HEX, "4"
#define WISP_NUMBER_x64 uint64_t, 8 | WISP_SCALAR_HEX, "8"
/* Without the "f" that <sys/sdt.h> adds: at that, gdb 13 drops the remaining arguments. */
#define WISP_NUMBER_f32 float,    4 | WISP_SCALAR_FLOAT, "4"
#define WISP_NUMBER_f64 double,   8 | WISP_SCALAR_FLOAT, "8"

#define WISP_PLAIN_(number) ~, (scalar_, number, 0, (~))
#define WISP_TYPE_u8  WISP_PLAIN_(WISP_NUMBER_u8)
#define WISP_TYPE_u16 WISP_PLAIN_(WISP_NUMBER_u16)
#define WISP_TYPE_u32 WISP_PLAIN_(WISP_NUMBER_u32)
#define WISP_TYPE_u64 WISP_PLAIN_(WISP_NUMBER_u64)
#define WISP_TYPE_s8  WISP_PLAIN_(WISP_NUMBER_s8)
#define WISP_TYPE_s16 WISP_PLAIN_(WISP_NUMBER_s16)
#define WISP_TYPE_s32 WISP_PLAIN_(WISP_NUMBER_s32)
#define WISP_TYPE_s64 WISP_PLAIN_(WISP_NUMBER_s64)
#define WISP_TYPE_x8  WISP_PLAIN_(WISP_NUMBER_x8)
#define WISP_TYPE_x16 WISP_PLAIN_(WISP_NUMBER_x16)
#define WISP_TYPE_x32 WISP_PLAIN_(WISP_NUMBER_x32)
#define WISP_TYPE_x64 WISP_PLAIN_(WISP_NUMBER_x64)
#define WISP_TYPE_f32 WISP_PLAIN_(WISP_NUMBER_f32)
#define WISP_TYPE_f64 WISP_PLAIN_(WISP_NUMBER_f64)
#define WISP_TYPE_ptr   ~, (pointer_, volatile void, 8 | WISP_SCALAR_HEX, "8", 0, (~))
#define WISP_TYPE_str   ~, (string_, char, 1 | WISP_SCALAR_TEXT, "8", 0, (~))
#define WISP_TYPE_text  ~, (sequence_, char, 1 | WISP_SCALAR_TEXT, "8", 0, (~))
#define WISP_TYPE_bytes ~, (sequence_, void, 1 | WISP_SCALAR_HEX, "8", 0, (~))
#define WISP_TYPE_sequence(number)     ~, (sequence_, WISP_NUMBER_##number, 0, (~))
#define WISP_TYPE_array(number, count) ~, (array_, WISP_NUMBER_##number, count, (~))
#define WISP_TYPE_enum(number, ...) \
	~, (scalar_, WISP_NUMBER_##number, WISP_COUNT_(~, __VA_ARGS__), (~, __VA_ARGS__))
#define WISP_TYPE_UNKNOWN_ (scalar_, this_is_not_a_wisp_field_type, 1, "1", 0, (~))

/* Looks a field's row up, and hands it to the pass. */
#define WISP_FIELD_(pass, index, field) WISP_FIELD_SPLIT_(pass, index, WISP_OPEN_ field)
#define WISP_FIELD_SPLIT_(...) WISP_FIELD_FIND_(__VA_ARGS__)
#define WISP_FIELD_FIND_(pass, index, type, name) \
	WISP_FIELD_ROW_(pass, index, name, \
			WISP_CALL_(WISP_SECOND_, WISP_TYPE_##type, WISP_TYPE_UNKNOWN_, ~))
#define WISP_FIELD_ROW_(pass, index, name, row) WISP_FIELD_OPEN_(pass, index, name, WISP_OPEN_ row)
#define WISP_FIELD_OPEN_(pass, ...) pass(__VA_ARGS__)

/* The description's type. */
#define WISP_DESCRIBE_TYPE_(index, name, shape, type, scalar, sdt, count, labels) \
	struct __attribute__((packed)) { \
		uint8_t wisp_shape; \
		uint16_t wisp_scalar; \
		uint32_t wisp_count; \
		char wisp_name[sizeof(#name)]; \
		WISP_EACH_INSIDE_(WISP_LABEL_TYPE_, WISP_OPEN_ labels) \
	} field##index;
#define WISP_LABEL_TYPE_(unused, index, label) \
	int64_t first##index, last##index; \
	char name##index[sizeof(WISP_LABEL_NAME_ label)];
#define WISP_LABEL_NAME_(name, value) #name

/* The description's value. */
#define WISP_DESCRIBE_(index, name, shape, type, scalar, sdt, count, labels) \
	{ WISP_SHAPE_##shape, scalar, count, #name, \
	  WISP_EACH_INSIDE_(WISP_LABEL_, WISP_OPEN_ labels) },
#define WISP_LABEL_(unused, index, label) WISP_LABEL_VALUE_ label
#define WISP_LABEL_VALUE_(name, value) \
	WISP_CAST_(int64_t, value), WISP_CAST_(int64_t, value), #name,
#define WISP_SHAPE_scalar_   WISP_SHAPE_SCALAR
#define WISP_SHAPE_pointer_  WISP_SHAPE_SCALAR
#define WISP_SHAPE_string_   WISP_SHAPE_STRING
#define WISP_SHAPE_array_    WISP_SHAPE_ARRAY
#define WISP_SHAPE_sequence_ WISP_SHAPE_SEQUENCE

/* A field is passed by value, by address, or by address and length. */
#define WISP_BY_scalar_(pass)   pass##VALUE_
#define WISP_BY_pointer_(pass)  pass##ADDRESS_
#define WISP_BY_string_(pass)   pass##ADDRESS_
#define WISP_BY_array_(pass)    pass##ADDRESS_
#define WISP_BY_sequence_(pass) pass##SPAN_

/* The arguments' type. Its members have the fields' names, so a repeated name is an error. */
#define WISP_MEMBER_(index, name, shape, type, ...) WISP_BY_##shape(WISP_MEMBER_)(name, type)
#define WISP_MEMBER_VALUE_(name, type)   type name;
#define WISP_MEMBER_ADDRESS_(name, type) uint64_t name;
#define WISP_MEMBER_SPAN_(name, type)    uint64_t name, name##_length_;

#define WISP_PARAMETER_(index, name, shape, type, ...) \
	WISP_BY_##shape(WISP_PARAMETER_)(name##_, type)
#define WISP_PARAMETER_VALUE_(name, type)   type name,
#define WISP_PARAMETER_ADDRESS_(name, type) const type *name,
#define WISP_PARAMETER_SPAN_(name, type)    const type *name, size_t name##length_,

#define WISP_STORE_(index, name, shape, ...) WISP_BY_##shape(WISP_STORE_)(name)
#define WISP_STORE_VALUE_(name)   wisp_arguments.name = name##_;
#define WISP_STORE_ADDRESS_(name) wisp_arguments.name = WISP_ADDRESS_(name##_);
#define WISP_STORE_SPAN_(name) \
	WISP_STORE_ADDRESS_(name) wisp_arguments.name##_length_ = name##_length_;

/* The SDT note's arguments, with a space after all but the last, and their asm operands. */
#define WISP_SDT_(index, name, shape, type, scalar, sdt, ...) \
	".ascii \"" WISP_BY_##shape(WISP_SDT_)(name, sdt) "\"\n.fill " #index " > 1 && 1, 1, 32\n"
#define WISP_SDT_VALUE_(name, size)   size "@" WISP_SDT_PLACE_(name)
#define WISP_SDT_ADDRESS_(name, size) "8@" WISP_SDT_PLACE_(name)
#define WISP_SDT_SPAN_(name, size) \
	"8@" WISP_SDT_PLACE_(name) " 8@" WISP_SDT_PLACE_(name##_length_)

#define WISP_OPERAND_(index, name, shape, ...) WISP_BY_##shape(WISP_OPERAND_)(name)
#define WISP_OPERAND_VALUE_(name)   , [name] "n"(offsetof(wisp_arguments_type, name))
#define WISP_OPERAND_ADDRESS_(name) WISP_OPERAND_VALUE_(name)
#define WISP_OPERAND_SPAN_(name)    WISP_OPERAND_VALUE_(name) WISP_OPERAND_VALUE_(name##_length_)

#define WISP_ARITY_(index, name, shape, ...) WISP_BY_##shape(WISP_ARITY_)
#define WISP_ARITY_VALUE_   + 1
#define WISP_ARITY_ADDRESS_ + 1
#define WISP_ARITY_SPAN_    + 2

/* The list is (name, fields...): the name stands where WISP_EACH_ takes the pass. */
#define WISP_FIELDS_(pass, list) \
	WISP_OPEN_(WISP_FIELDS_OF_(WISP_FIELD_, WISP_COUNT_ list, pass, WISP_OPEN_ list, ~))
#define WISP_FIELDS_OF_(...) WISP_FIELDS_RUN_(__VA_ARGS__)
#define WISP_FIELDS_RUN_(macro, count, pass, name, ...) WISP_EACH_##count(macro, pass, __VA_ARGS__)

#define WISP_NAMED_(what, provider, name) wisp_##what##_##provider##__##name
#define WISP_SEMAPHORE_SYMBOL_(provider, name) "wisp_semaphore_" #provider "__" #name

/* The descriptor, one for each file, and the SDT semaphore, one for the program or library. */
#define WISP_SITE_DATA_(provider, name) \
	static struct wisp_event WISP_NAMED_(event, provider, name) __attribute__((unused)) = \
		WISP_EVENT_INIT(WISP_NAMED_(event, provider, name), \
				&WISP_NAMED_(description, provider, name)); \
	\
	extern volatile uint16_t WISP_NAMED_(semaphore, provider, name) \
		__asm__(WISP_SEMAPHORE_SYMBOL_(provider, name)) \
		__attribute__((visibility("hidden"))); \
	volatile uint16_t WISP_NAMED_(semaphore, provider, name) \
		__attribute__((weak, used, section(".probes"))) = 0

#define WISP_DEFINE_(level, provider, name, list) \
	typedef char WISP_NAMED_(takes_at_most_28_arguments, provider, name) \
		[0 WISP_FIELDS_(WISP_ARITY_, list) <= WISP_ARGUMENTS_MAX ? 1 : -1]; \
	\
	static const struct __attribute__((packed)) WISP_NAMED_(layout, provider, name) { \
		uint8_t wisp_version, wisp_level; \
		uint16_t wisp_fields; \
		uint32_t wisp_size; \
		char wisp_name[sizeof(#provider ":" #name)]; \
		WISP_FIELDS_(WISP_DESCRIBE_TYPE_, list) \
	} WISP_NAMED_(description, provider, name) \
		__attribute__((section("wisp_events"), unused)) = { \
		WISP_ABI_VERSION, level, WISP_COUNT_ list, \
		sizeof(struct WISP_NAMED_(layout, provider, name)), #provider ":" #name, \
		WISP_FIELDS_(WISP_DESCRIBE_, list) \
	}; \
	\
	WISP_SITE_DATA_(provider, name); \
	\
	WISP_INLINE_ void WISP_NAMED_(trace, provider, name)( \
		WISP_FIELDS_(WISP_PARAMETER_, list) int wisp_end_of_fields) \
	{ \
		typedef struct __attribute__((packed, aligned(8))) { \
			WISP_FIELDS_(WISP_MEMBER_, list) \
			char wisp_slack[8]; \
		} wisp_arguments_type; \
		wisp_arguments_type wisp_arguments; \
		\
		(void)wisp_end_of_fields; \
		WISP_FIELDS_(WISP_STORE_, list) \
		__asm__ __volatile__( \
			WISP_SDT_NOTE_(#provider, #name, WISP_SEMAPHORE_SYMBOL_(provider, name), \
				       WISP_FIELDS_(WISP_SDT_, list)) \
			: : [wisp_base] "r"(&wisp_arguments) WISP_FIELDS_(WISP_OPERAND_, list) \
			: "memory"); \
		wisp_emit_(&WISP_NAMED_(event, provider, name), &wisp_arguments); \
	} \
	struct wisp_takes_a_semicolon
/* clang-format on */

#endif
