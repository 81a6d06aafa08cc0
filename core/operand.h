/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * Turns the bytes of a field into a filter's value. A loader only has to find the bytes, at the
 * place to which it has bound the operand. Text values borrow them. The kernel's fields are all
 * native integers or text, so core/recipe.c needs none of this.
 */
#ifndef WISP_CORE_OPERAND_H
#define WISP_CORE_OPERAND_H

#include "core/filter_run.h"
#include "core/type.h"

static __always_inline enum wisp_kind wisp_scalar_value(u64 word, u16 scalar,
							struct wisp_value *value)
{
	float single;

	value->integer = wisp_scalar_bits(word, scalar);
	if (likely(!(scalar & WISP_SCALAR_FLOAT)))
		return wisp_integer_kind(value->integer, scalar & WISP_SCALAR_SIGNED);
	if (!(scalar & sizeof(u64))) {
		memcpy(&single, &value->integer, sizeof(single));
		value->real = single;
	}
	return WISP_KIND_REAL;
}

/* Item @index of the @count at @items or, for WISP_NO_INDEX, all of them as text. */
static __always_inline enum wisp_kind wisp_items_value(const void *items, u64 count, u16 scalar,
						       u32 index, struct wisp_value *value)
{
	u32 size = scalar & WISP_SCALAR_SIZE;
	u64 word = 0;

	if (index == WISP_NO_INDEX) {
		value->text = items;
		value->limit = min(count, UINT32_MAX);
		return scalar & WISP_SCALAR_TEXT ? WISP_KIND_TEXT : WISP_KIND_NONE;
	}
	if (index >= count)
		return WISP_KIND_NONE;
	memcpy(&word, (const u8 *)items + (u64)index * size, size);
	return wisp_scalar_value(word, scalar, value);
}

/* The same for any field, whose @size bytes are laid out as in a record. */
static inline enum wisp_kind wisp_field_value(const void *bytes, size_t size, struct wisp_type type,
					      u32 index, struct wisp_value *value)
{
	if (type.scalar == WISP_STRINGS ||
	    (type.shape == WISP_SHAPE_SCALAR && index != WISP_NO_INDEX))
		return WISP_KIND_NONE;
	return wisp_items_value(bytes, size >> __builtin_ctz(wisp_item_size(type)), type.scalar,
				type.shape == WISP_SHAPE_SCALAR ? 0 : index, value);
}

#endif
