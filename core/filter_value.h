/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * A filter's values, and what its operators do to integers. core/filter_run.h and bpf/filter.h
 * both run filters with these.
 *
 * Integers are 64 bits, and are ordered by their true values, signed or not. == and != compare
 * the bits, so that a pointer can equal -1. Whatever has no meaning (a string against a number, an
 * index past the end, a shift by 64) makes the whole filter false.
 */
#ifndef WISP_CORE_FILTER_VALUE_H
#define WISP_CORE_FILTER_VALUE_H

#include "core/filter.h"

enum wisp_kind {
	WISP_KIND_NONE,
	WISP_KIND_INTEGER, /* one that an s64 holds */
	WISP_KIND_LARGE,   /* one that only a u64 holds */
	WISP_KIND_REAL,	   /* in user space only */
	WISP_KIND_TEXT,
	WISP_KIND_PATTERN,
};

struct wisp_value {
	union {
		s64 integer;
		const char *text;
#if !defined(__KERNEL__) && !defined(__bpf__)
		double real;
#endif
	};
	u32 limit; /* a text ends at its NUL or after this many bytes */
};

static __always_inline enum wisp_kind wisp_integer_kind(s64 bits, bool is_signed)
{
	if (likely(bits >= 0))
		return WISP_KIND_INTEGER;
	barrier(); /* keeps this a branch, which costs less than working out both sides */
	return is_signed ? WISP_KIND_INTEGER : WISP_KIND_LARGE;
}

static __always_inline bool wisp_is_integer(u8 kind)
{
	return kind == WISP_KIND_INTEGER || kind == WISP_KIND_LARGE;
}

/* The result of comparing two values. Each comparison operator accepts a set of these. */
enum wisp_order {
	WISP_MEANINGLESS = 0,
	WISP_BELOW = 1,
	WISP_SAME = 2,
	WISP_ABOVE = 4,
	WISP_APART = 8, /* unequal, without an order */
};

#define wisp_order_of(a, b) \
	((a) < (b) ? WISP_BELOW : (a) > (b) ? WISP_ABOVE : (a) == (b) ? WISP_SAME : WISP_APART)

#define WISP_ACCEPTS(name, orders) ((u64)(orders) << 4 * (WISP_OP_##name - WISP_OP_EQUAL))

static __always_inline bool wisp_order_satisfies(enum wisp_order order, u8 opcode)
{
	const u64 accepted = WISP_ACCEPTS(EQUAL, WISP_SAME) |
			     WISP_ACCEPTS(UNEQUAL, WISP_BELOW | WISP_ABOVE | WISP_APART) |
			     WISP_ACCEPTS(LESS, WISP_BELOW) |
			     WISP_ACCEPTS(LESS_EQUAL, WISP_BELOW | WISP_SAME) |
			     WISP_ACCEPTS(GREATER, WISP_ABOVE) |
			     WISP_ACCEPTS(GREATER_EQUAL, WISP_ABOVE | WISP_SAME);

	return accepted >> 4 * (opcode - WISP_OP_EQUAL) & order;
}

static __always_inline enum wisp_order wisp_order_integers(u8 opcode, u8 a_kind, s64 a, u8 b_kind,
							   s64 b)
{
	return a_kind == b_kind || opcode <= WISP_OP_UNEQUAL ? wisp_order_of(a, b) :
							       wisp_order_of(a_kind, b_kind);
}

#define WISP_REAL_SIGN (1ULL << 63)

/* 1 or 0, or -1 for what is not a number. */
static __always_inline int wisp_truth(u8 kind, const struct wisp_value *value)
{
	if (likely(kind == WISP_KIND_INTEGER))
		return !!value->integer;
	if (kind == WISP_KIND_LARGE)
		return 1;
	return kind == WISP_KIND_REAL ? !!(value->integer & ~WISP_REAL_SIGN) : -1;
}

static __always_inline u64 wisp_bits_of(u8 opcode, u64 a, u64 b)
{
	if (opcode <= WISP_OP_SHIFT_RIGHT)
		return opcode == WISP_OP_SHIFT_LEFT ? a << b : a >> b;
	return opcode == WISP_OP_AND ? a & b : opcode == WISP_OP_XOR ? a ^ b : a | b;
}

/* Each step returns the kind of its result. This one is for the shifts and the bit operators. */
static __always_inline u8 wisp_step_bits(u8 opcode, u8 kind, struct wisp_value *left, u8 right_kind,
					 s64 right)
{
	int negatives;

	if (!wisp_is_integer(kind) || !wisp_is_integer(right_kind) ||
	    (opcode <= WISP_OP_SHIFT_RIGHT && (u64)right >= 64))
		return WISP_KIND_NONE;
	/* The sign goes through a bit operator as if it were a 65th bit. */
	negatives = (kind == WISP_KIND_INTEGER && left->integer < 0) +
		    (right_kind == WISP_KIND_INTEGER && right < 0);
	left->integer = wisp_bits_of(opcode, left->integer, right);
	return wisp_integer_kind(left->integer, negatives > (opcode == WISP_OP_AND));
}

static __always_inline u8 wisp_step_negate(u8 kind, struct wisp_value *value)
{
	bool was_negative = kind == WISP_KIND_INTEGER && value->integer < 0;

	if (kind == WISP_KIND_REAL) {
		value->integer ^= WISP_REAL_SIGN;
		return kind;
	}
	if (!wisp_is_integer(kind))
		return WISP_KIND_NONE;
	value->integer = -(u64)value->integer;
	if (kind == WISP_KIND_LARGE && value->integer > 0)
		return WISP_KIND_NONE; /* below what 64 bits hold */
	return wisp_integer_kind(value->integer, !was_negative);
}

#endif
