/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * The type of a field or a context, in the terms of <wisp/probe-abi.h>. Probes, kernel events,
 * contexts and the trace's metadata all use it. It is a plain value.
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

#define WISP_CHAR (1 | WISP_SCALAR_TEXT)
#define WISP_STRINGS 0 /* as the scalar of a sequence: its items are strings */

/* Initialisers, and with WISP_TYPE() in front, values. */
#define WISP_TYPE(initialiser) ((struct wisp_type)initialiser)
/* clang-format off */
#define WISP_SCALAR_OF(scalar) { WISP_SHAPE_SCALAR, 0, scalar }
#define WISP_ARRAY_OF(scalar, count) { WISP_SHAPE_ARRAY, 0, scalar, count }
#define WISP_SEQUENCE_OF(scalar, length_size) { WISP_SHAPE_SEQUENCE, 0, scalar, length_size }
#define WISP_STRING { WISP_SHAPE_STRING, 0, WISP_CHAR }
/* clang-format on */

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

#endif
