/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * The interpreter for verified filters. It is inline so that each user's loader is inlined too.
 *
 * Integers are 64 bits, and are ordered by their true values, signed or not. == and != compare
 * the bits, so that a pointer can equal -1. Whatever has no meaning (a string against a number, an
 * index past the end, a shift by 64) makes the whole filter false.
 */
#ifndef WISP_CORE_FILTER_RUN_H
#define WISP_CORE_FILTER_RUN_H

#include "core/filter.h"
#include "core/glob.h"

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
#ifndef __KERNEL__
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

/* Fills @value and returns its kind, or WISP_KIND_NONE when the operand has no value. */
typedef enum wisp_kind wisp_loader(const void *source, u32 operand, struct wisp_value *value);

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

static __always_inline bool wisp_order_satisfies(enum wisp_order order, u8 opcode)
{
	static const u8 accepted[WISP_OP_COUNT] = {
		[WISP_OP_EQUAL] = WISP_SAME,
		[WISP_OP_UNEQUAL] = WISP_BELOW | WISP_ABOVE | WISP_APART,
		[WISP_OP_LESS] = WISP_BELOW,
		[WISP_OP_LESS_EQUAL] = WISP_BELOW | WISP_SAME,
		[WISP_OP_GREATER] = WISP_ABOVE,
		[WISP_OP_GREATER_EQUAL] = WISP_ABOVE | WISP_SAME,
	};

	return accepted[opcode] & order;
}

static inline enum wisp_order wisp_order_texts(const struct wisp_value *a,
					       const struct wisp_value *b)
{
	u32 i;

	for (i = 0;; i++) {
		u8 left = i < a->limit ? a->text[i] : 0, right = i < b->limit ? b->text[i] : 0;

		if (left != right || !left)
			return wisp_order_of(left, right);
	}
}

#ifndef __KERNEL__
static inline double wisp_real_of(u8 kind, const struct wisp_value *value)
{
	if (kind == WISP_KIND_REAL)
		return value->real;
	return kind == WISP_KIND_LARGE ? (double)(u64)value->integer : (double)value->integer;
}
#endif

static inline enum wisp_order wisp_order_mixed(u8 opcode, u8 a_kind, const struct wisp_value *a,
					       u8 b_kind, const struct wisp_value *b)
{
	if (wisp_is_integer(a_kind) && wisp_is_integer(b_kind))
		return a_kind == b_kind || opcode <= WISP_OP_UNEQUAL ?
			       wisp_order_of(a->integer, b->integer) :
			       wisp_order_of(a_kind, b_kind);
	if (a_kind == WISP_KIND_TEXT && b_kind == WISP_KIND_TEXT)
		return wisp_order_texts(a, b);
	if (a_kind == WISP_KIND_TEXT && b_kind == WISP_KIND_PATTERN)
		return wisp_glob_bounded(b->text, a->text, a->limit) ? WISP_SAME : WISP_APART;
	if (a_kind == WISP_KIND_PATTERN && b_kind == WISP_KIND_TEXT)
		return wisp_glob_bounded(a->text, b->text, b->limit) ? WISP_SAME : WISP_APART;
#ifndef __KERNEL__
	if (a_kind && a_kind <= WISP_KIND_REAL && b_kind && b_kind <= WISP_KIND_REAL) {
		double left = wisp_real_of(a_kind, a), right = wisp_real_of(b_kind, b);

		return wisp_order_of(left, right);
	}
#endif
	return WISP_MEANINGLESS;
}

static inline bool wisp_set_has(const s64 *set, size_t count, s64 wanted)
{
	while (count) {
		size_t half = count / 2;

		if (set[half] == wanted)
			return true;
		if (set[half] < wanted) {
			set += half + 1;
			count -= half + 1;
		} else {
			count = half;
		}
	}
	return false;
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

/* Each of these steps returns the kind of its result. */
static __attribute__((__noinline__, __unused__)) u8
wisp_step_any_pair(const struct wisp_instruction *step, const u8 *kind, struct wisp_value *left)
{
	struct wisp_value constant = { .integer = step->constant };
	const struct wisp_value *right = step->immediate ? &constant : left + 1;
	u8 right_kind = step->immediate ? WISP_KIND_INTEGER : kind[1];
	int negatives;

	if (step->opcode >= WISP_OP_EQUAL) {
		enum wisp_order order =
			wisp_order_mixed(step->opcode, *kind, left, right_kind, right);

		left->integer = wisp_order_satisfies(order, step->opcode);
		return order ? WISP_KIND_INTEGER : WISP_KIND_NONE;
	}
	if (!wisp_is_integer(*kind) || !wisp_is_integer(right_kind) ||
	    (step->opcode <= WISP_OP_SHIFT_RIGHT && (u64)right->integer >= 64))
		return WISP_KIND_NONE;
	/* The sign goes through a bit operator as if it were a 65th bit. */
	negatives = (*kind == WISP_KIND_INTEGER && left->integer < 0) +
		    (right_kind == WISP_KIND_INTEGER && right->integer < 0);
	left->integer = wisp_bits_of(step->opcode, left->integer, right->integer);
	return wisp_integer_kind(left->integer, negatives > (step->opcode == WISP_OP_AND));
}

/* Most steps take two ordinary integers, and cannot make a large one. */
static __always_inline u8 wisp_step_binary(const struct wisp_instruction *step, const u8 *kind,
					   struct wisp_value *left)
{
	s64 right;

	if (unlikely(*kind != WISP_KIND_INTEGER ||
		     (!step->immediate && kind[1] != WISP_KIND_INTEGER)))
		return wisp_step_any_pair(step, kind, left);
	right = step->immediate ? step->constant : left[1].integer;
	if (step->opcode >= WISP_OP_EQUAL)
		left->integer =
			wisp_order_satisfies(wisp_order_of(left->integer, right), step->opcode);
	else if (step->opcode >= WISP_OP_AND ||
		 (step->opcode == WISP_OP_SHIFT_RIGHT && (u64)right < 64))
		left->integer = wisp_bits_of(step->opcode, left->integer, right);
	else
		return wisp_step_any_pair(step, kind, left);
	return WISP_KIND_INTEGER;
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

static __always_inline u8 wisp_step_unary(const struct wisp_filter *filter,
					  const struct wisp_instruction *step, u8 kind,
					  struct wisp_value *value)
{
	int truth;

	switch (step->opcode) {
	case WISP_OP_INTEGER:
		value->integer = step->constant;
		return wisp_integer_kind(step->constant, false);
	case WISP_OP_REAL:
		value->integer = step->constant;
		return WISP_KIND_REAL;
	case WISP_OP_TEXT:
	case WISP_OP_PATTERN:
		*value = (struct wisp_value){ .text = wisp_filter_pool(filter, step->argument),
					      .limit = filter->size };
		return step->opcode == WISP_OP_TEXT ? WISP_KIND_TEXT : WISP_KIND_PATTERN;
	case WISP_OP_NEGATE:
		return wisp_step_negate(kind, value);
	case WISP_OP_INVERT:
	case WISP_OP_IN:
		if (!wisp_is_integer(kind))
			return WISP_KIND_NONE;
		value->integer = step->opcode == WISP_OP_INVERT ?
					 ~value->integer :
					 wisp_set_has(wisp_filter_pool(filter, step->argument),
						      step->constant, value->integer);
		return WISP_KIND_INTEGER;
	default:
		truth = wisp_truth(kind, value);
		value->integer = truth ^ (step->opcode == WISP_OP_NOT);
		return truth < 0 ? WISP_KIND_NONE : WISP_KIND_INTEGER;
	}
}

static __always_inline bool wisp_filter_run(const struct wisp_filter *filter, wisp_loader *load,
					    const void *source)
{
	const struct wisp_instruction *step = filter->instructions;
	const struct wisp_instruction *end = step + filter->instruction_count;
	struct wisp_value registers[WISP_FILTER_REGISTERS];
	u8 kinds[WISP_FILTER_REGISTERS] = { WISP_KIND_NONE };

	do {
		struct wisp_value *value = &registers[step->slot];
		u8 *kind = &kinds[step->slot], result;

		if (step->opcode == WISP_OP_LOAD) {
			result = load(source, step->argument, value);
		} else if (step->opcode >= WISP_OP_SHIFT_LEFT) {
			result = wisp_step_binary(step, kind, value);
		} else if (step->opcode >= WISP_OP_AND_THEN) {
			int truth = wisp_truth(*kind, value);

			result = truth < 0 ? WISP_KIND_NONE : WISP_KIND_INTEGER;
			value->integer = truth;
			if (truth == (step->opcode == WISP_OP_OR_ELSE))
				step = &filter->instructions[step->argument - 1];
		} else {
			result = wisp_step_unary(filter, step, *kind, value);
		}
		if (unlikely(!result))
			return false;
		*kind = result;
	} while (++step < end);
	return wisp_truth(kinds[0], &registers[0]) > 0;
}

#endif
