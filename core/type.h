/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * The type of a field or a context, in the terms of <wisp/probe-abi.h>. Programs' probes, kernel
 * events, uprobes, contexts and the trace's metadata all use it. It is a plain value. The module
 * needs no types: the daemon compiles them into fetch steps and readings (core/recipe.h).
 */
#ifndef WISP_CORE_TYPE_H
#define WISP_CORE_TYPE_H

#include <wisp/probe-abi.h>

#include "core/port.h"

struct wisp_type {
	u8 shape;   /* an enum wisp_shape */
	u8 unused;  /* 0, so that types can be hashed as bytes */
	u16 scalar; /* of the value or of each item: a size in bytes, with WISP_SCALAR_ flags */
	u32 count;  /* an array's items, or the size of a sequence's length */
};

/* Common values of `scalar`. An unsigned integer is just its size. */
#define WISP_S32 (4 | WISP_SCALAR_SIGNED)
#define WISP_S64 (8 | WISP_SCALAR_SIGNED)
#define WISP_X64 (8 | WISP_SCALAR_HEX)
#define WISP_CHAR (1 | WISP_SCALAR_TEXT)
#define WISP_STRINGS 0 /* in a sequence whose items are strings */

#define WISP_TYPE(shape, scalar, count) ((struct wisp_type){ WISP_SHAPE_##shape, 0, scalar, count })
#define WISP_SCALAR_OF(scalar) WISP_TYPE(SCALAR, scalar, 0)
#define WISP_ARRAY_OF(scalar, count) WISP_TYPE(ARRAY, scalar, count)
#define WISP_SEQUENCE_OF(scalar, length_size) WISP_TYPE(SEQUENCE, scalar, length_size)
#define WISP_STRING WISP_TYPE(STRING, WISP_CHAR, 0)

static inline bool wisp_is_word_size(u32 size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

static inline u32 wisp_item_size(struct wisp_type type)
{
	return type.scalar & WISP_SCALAR_SIZE;
}

/* The bytes that it takes in a record, if wisp_type_is_fixed(). */
static inline u32 wisp_type_size(struct wisp_type type)
{
	return wisp_item_size(type) * (type.shape == WISP_SHAPE_ARRAY ? type.count : 1);
}

static inline bool wisp_type_is_fixed(struct wisp_type type)
{
	return type.shape == WISP_SHAPE_SCALAR || type.shape == WISP_SHAPE_ARRAY;
}

struct wisp_named_type {
	const char *name;
	struct wisp_type type;
};

/* The types that users write by name: in `-e`, and in wisp_probe_define(). */
#define WISP_NAMED_TYPES 18
#define WISP_NAMED_ARGUMENT_TYPES 14 /* `-e` takes only the first so many */

static inline const struct wisp_named_type *wisp_named_type(u32 number)
{
#define WISP_INTEGER_ROW(letter, bits, flags) { #letter #bits, WISP_SCALAR_OF(bits / 8 | flags) },
#define WISP_INTEGER_ROWS(letter, flags)    \
	WISP_INTEGER_ROW(letter, 8, flags)  \
	WISP_INTEGER_ROW(letter, 16, flags) \
	WISP_INTEGER_ROW(letter, 32, flags) WISP_INTEGER_ROW(letter, 64, flags)
	/* clang-format off */
	static const struct wisp_named_type table[WISP_NAMED_TYPES] = {
		WISP_INTEGER_ROWS(u, 0)
		WISP_INTEGER_ROWS(s, WISP_SCALAR_SIGNED)
		WISP_INTEGER_ROWS(x, WISP_SCALAR_HEX)
		{ "ptr", WISP_SCALAR_OF(WISP_X64) },
		{ "str", WISP_STRING },
		{ "f32", WISP_SCALAR_OF(4 | WISP_SCALAR_FLOAT) },
		{ "f64", WISP_SCALAR_OF(8 | WISP_SCALAR_FLOAT) },
		{ "text", WISP_SEQUENCE_OF(WISP_CHAR, 0) },
		{ "bytes", WISP_SEQUENCE_OF(1 | WISP_SCALAR_HEX, 0) },
	};
	/* clang-format on */

	return &table[number];
}

/* @word holds the scalar in its low bytes, and anything above them. */
static __always_inline s64 wisp_scalar_bits(u64 word, u16 scalar)
{
	u32 unused_bits = (64U - 8 * (scalar & WISP_SCALAR_SIZE)) % 64;

	word = unlikely(scalar & WISP_SCALAR_BIG_ENDIAN) ? __builtin_bswap64(word) :
							   word << unused_bits;
	return scalar & WISP_SCALAR_SIGNED ? (s64)word >> unused_bits : (s64)(word >> unused_bits);
}

#endif
