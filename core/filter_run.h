/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The interpreter for verified filters. It is inline so that each user's loader is inlined too. */
#ifndef WISP_CORE_FILTER_RUN_H
#define WISP_CORE_FILTER_RUN_H

#include "core/filter_value.h"
#include "core/glob.h"

/* Fills @value and returns its kind, or WISP_KIND_NONE when the operand has no value. */
typedef enum wisp_kind wisp_loader(const void *source, u32 operand, struct wisp_value *value);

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
		return wisp_order_integers(opcode, a_kind, a->integer, b_kind, b->integer);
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

static __attribute__((__noinline__, __unused__)) u8
wisp_step_any_pair(const struct wisp_instruction *step, const u8 *kind, struct wisp_value *left)
{
	struct wisp_value constant = { .integer = step->constant };
	const struct wisp_value *right = step->immediate ? &constant : left + 1;
	u8 right_kind = step->immediate ? WISP_KIND_INTEGER : kind[1];

	if (step->opcode >= WISP_OP_EQUAL) {
		enum wisp_order order =
			wisp_order_mixed(step->opcode, *kind, left, right_kind, right);

		left->integer = wisp_order_satisfies(order, step->opcode);
		return order ? WISP_KIND_INTEGER : WISP_KIND_NONE;
	}
	return wisp_step_bits(step->opcode, *kind, left, right_kind, right->integer);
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
