/* SPDX-License-Identifier: MIT */
/* Runs a bound filter over a probe's arguments and the thread's contexts. */
#ifndef WISP_UST_FILTER_H
#define WISP_UST_FILTER_H

#include "core/filter_run.h"
#include "ust/record.h"

struct source {
	const struct binding *binding;
	const u8 *arguments;
};

/* @word holds the scalar in its low bytes, and anything above them. */
static __always_inline enum wisp_kind load_scalar(u64 word, u16 scalar, struct wisp_value *value)
{
	u32 unused_bits = 64 - 8 * (scalar & WISP_SCALAR_SIZE);
	float single;

	word = unlikely(scalar & WISP_SCALAR_BIG_ENDIAN) ? __builtin_bswap64(word) :
							   word << unused_bits;
	value->integer =
		scalar & WISP_SCALAR_SIGNED ? (s64)word >> unused_bits : (s64)(word >> unused_bits);
	if (likely(!(scalar & WISP_SCALAR_FLOAT)))
		return WISP_KIND_INTEGER;
	if (unused_bits) {
		memcpy(&single, &value->integer, sizeof(single));
		value->real = single;
	}
	return WISP_KIND_REAL;
}

/* Gives no value for any operand but a scalar field. */
static __always_inline enum wisp_kind load_scalar_field(const void *opaque, u32 number,
							struct wisp_value *value)
{
	const struct source *source = opaque;
	const struct step *step = &source->binding->operands[number];
	const u8 *at = source->arguments + step->offset;
	u32 half;

	if (unlikely(step->shape != WISP_SHAPE_SCALAR))
		return WISP_KIND_NONE;
	/* A load that is wider than the probe's store would have to wait for that to retire. */
	memcpy(&half, at, sizeof(half));
	return load_scalar(step->scalar & sizeof(u64) ? argument_word(at) : half, step->scalar,
			   value);
}

static __always_inline bool filter_rejects_at_once(const struct binding *binding,
						   const u8 *arguments)
{
	return wisp_filter_rejects_at_once(arena_at(binding->filter), load_scalar_field,
					   &(struct source){ binding, arguments });
}

bool filter_passes(const struct binding *binding, const u8 *arguments, u32 generation,
		   const void *caller);

#endif
