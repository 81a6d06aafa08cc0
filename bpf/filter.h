/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * Runs a filter (core/filter.h) as core/filter_run.h does, in a form that the verifier accepts. A
 * program that includes it defines FILTER_HOST, a struct in a map with a `struct filter_machine
 * machine`, and the three functions below.
 */
#ifndef WISP_BPF_FILTER_H
#define WISP_BPF_FILTER_H

#include "bpf/filter_machine.h"
#include "bpf/program.h"

/* A pointer to a few words of the memory that holds filters, or NULL. */
static const void *filter_code(u64 offset);
static u8 filter_scratch_byte(FILTER_HOST *host, u64 offset);
/* As a wisp_loader. */
static u8 filter_load(FILTER_HOST *host, u32 operand, struct wisp_value *value);

static __always_inline u8 text_byte(FILTER_HOST *host, const struct wisp_value *text, u64 at)
{
	const u8 *byte;

	if (at >= text->limit)
		return 0;
	if (!(text->integer & FILTER_IN_CODE))
		return filter_scratch_byte(host, text->integer + at);
	byte = filter_code((u32)text->integer + at);
	return byte ? *byte : 0;
}

static long compare_byte(u32 at, FILTER_HOST **host)
{
	struct filter_machine *machine = &(*host)->machine;
	u8 left = text_byte(*host, &machine->left, at);
	u8 right = text_byte(*host, &machine->right, at);

	machine->result = wisp_order_of(left, right);
	return left != right || !left;
}

/* One turn of wisp_glob_bounded(), with the text on the left. */
static long match_byte(u32 turn, FILTER_HOST **host)
{
	struct filter_machine *machine = &(*host)->machine;
	u8 byte = text_byte(*host, &machine->left, machine->at);
	u8 wanted = text_byte(*host, &machine->right, machine->pattern_at++);
	u8 next = text_byte(*host, &machine->right, machine->pattern_at);

	if (wanted == '*' ? !next : !wanted && !byte) {
		machine->result = WISP_SAME;
		return 1;
	}
	if (wanted == '*') {
		machine->after_star = machine->pattern_at;
		machine->star_took = machine->at;
		return 0;
	}
	if (wanted == '\\' && next) {
		wanted = next;
		machine->pattern_at++;
	}
	if (wanted == byte) {
		machine->at++;
		return 0;
	}
	machine->pattern_at = machine->after_star;
	machine->at = ++machine->star_took;
	return !byte || !machine->after_star;
}

#define TOO_LONG (-1)

/* Gives the order of `left` and `right`, or TOO_LONG. */
__noinline int filter_order_texts(FILTER_HOST *host, u64 is_pattern)
{
	if (!host)
		return WISP_MEANINGLESS;
	host->machine.at = host->machine.pattern_at = host->machine.after_star = 0;
	host->machine.result = WISP_APART;
	if (!is_pattern)
		repeat(compare_byte, host);
	else if (repeat(match_byte, host) == REPEAT_MAX)
		return TOO_LONG;
	return host->machine.result;
}

/* One turn of wisp_set_has(), for `left` among the items from `right` on. */
static long halve_set(u32 turn, FILTER_HOST **host)
{
	struct filter_machine *machine = &(*host)->machine;
	u64 half = machine->right.limit / 2;
	const s64 *middle = filter_code(machine->right.integer + half * sizeof(s64));

	if (!middle || !machine->right.limit)
		return 1;
	if (*middle == machine->left.integer)
		return machine->result = 1, 1;
	if (*middle < machine->left.integer) {
		machine->right.integer += (half + 1) * sizeof(s64);
		half = machine->right.limit - half - 1;
	}
	machine->right.limit = half;
	return 0;
}

__noinline int filter_set_has(FILTER_HOST *host)
{
	if (!host)
		return 0;
	host->machine.result = 0;
	repeat(halve_set, host);
	return host->machine.result;
}

static __always_inline u8 step_binary(FILTER_HOST *host, const struct wisp_instruction *step,
				      const u8 *kind, struct wisp_value *left)
{
	s64 right = step->immediate ? step->constant : left[1].integer;
	u8 right_kind = step->immediate ? WISP_KIND_INTEGER : kind[1];
	bool reversed = *kind == WISP_KIND_PATTERN;
	int order = WISP_MEANINGLESS;

	if (step->opcode < WISP_OP_EQUAL)
		return wisp_step_bits(step->opcode, *kind, left, right_kind, right);
	if (wisp_is_integer(*kind) && wisp_is_integer(right_kind)) {
		order = wisp_order_integers(step->opcode, *kind, left->integer, right_kind, right);
	} else if (*kind >= WISP_KIND_TEXT && right_kind >= WISP_KIND_TEXT &&
		   !(reversed && right_kind == WISP_KIND_PATTERN)) {
		host->machine.left = left[reversed];
		host->machine.right = left[!reversed];
		order = filter_order_texts(host, *kind != right_kind);
		if (order == TOO_LONG)
			return WISP_KIND_REAL; /* which is undecided too */
	}
	left->integer = wisp_order_satisfies(order, step->opcode);
	return order ? WISP_KIND_INTEGER : WISP_KIND_NONE;
}

static __always_inline u8 step_unary(FILTER_HOST *host, const struct wisp_instruction *step,
				     u8 kind, struct wisp_value *value)
{
	struct filter_machine *machine = &host->machine;
	int truth;

	switch (step->opcode) {
	case WISP_OP_LOAD:
		return filter_load(host, step->argument, value);
	case WISP_OP_INTEGER:
		value->integer = step->constant;
		return wisp_integer_kind(step->constant, false);
	case WISP_OP_REAL:
		return WISP_KIND_REAL;
	case WISP_OP_TEXT:
	case WISP_OP_PATTERN:
		value->integer = FILTER_IN_CODE + machine->filter + step->argument;
		value->limit = WISP_FILTER_BYTES_MAX;
		return step->opcode == WISP_OP_TEXT ? WISP_KIND_TEXT : WISP_KIND_PATTERN;
	case WISP_OP_NEGATE:
		return wisp_step_negate(kind, value);
	case WISP_OP_INVERT:
		value->integer = ~value->integer;
		return wisp_is_integer(kind) ? WISP_KIND_INTEGER : WISP_KIND_NONE;
	case WISP_OP_IN:
		machine->left = *value;
		machine->right.integer = machine->filter + step->argument;
		machine->right.limit = step->constant;
		value->integer = filter_set_has(host);
		return wisp_is_integer(kind) ? WISP_KIND_INTEGER : WISP_KIND_NONE;
	}
	truth = wisp_truth(kind, value);
	value->integer = truth ^ (step->opcode == WISP_OP_NOT);
	if (step->opcode >= WISP_OP_AND_THEN && truth == (step->opcode == WISP_OP_OR_ELSE))
		machine->next = step->argument;
	return truth < 0 ? WISP_KIND_NONE : WISP_KIND_INTEGER;
}

static long run_instruction(u32 turn, FILTER_HOST **host)
{
	struct filter_machine *machine = &(*host)->machine;
	const struct wisp_filter *filter = filter_code(machine->filter);
	const struct wisp_instruction *step =
		filter_code(machine->filter + sizeof(*filter) + machine->next * sizeof(*step));
	u64 slot;
	u8 kind;

	if (!filter || !step)
		return 1;
	if (machine->next++ >= filter->instruction_count) {
		machine->verdict = wisp_truth(machine->kinds[0], machine->values) > 0;
		return 1;
	}
	slot = step->slot % WISP_FILTER_REGISTERS;
	if (step->opcode >= WISP_OP_SHIFT_LEFT)
		kind = step_binary(*host, step, &machine->kinds[slot], &machine->values[slot]);
	else
		kind = step_unary(*host, step, machine->kinds[slot], &machine->values[slot]);
	machine->kinds[slot] = kind;
	if (kind == WISP_KIND_REAL)
		machine->verdict = FILTER_UNDECIDED;
	return kind == WISP_KIND_NONE || kind == WISP_KIND_REAL;
}

/* @filter is an offset in the host's code. Gives an enum filter_verdict. */
__noinline int filter_run(FILTER_HOST *host, u64 filter)
{
	if (!host)
		return FILTER_REFUSES;
	host->machine.filter = filter;
	host->machine.next = 0;
	host->machine.verdict = FILTER_REFUSES;
	repeat(run_instruction, host);
	return host->machine.verdict;
}

#endif
