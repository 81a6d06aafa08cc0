// SPDX-License-Identifier: MIT
/*
 * Follows the filter's code, with only the truth of its first register known. A comparison of a
 * field with a constant becomes tests, and both outcomes are followed. Anything else is undecided.
 */
#include "consumerd/source/kernel/bpf/screen.h"

#include "common/base/memory.h"
#include "core/filter_value.h"

#define SET_TESTS_MAX 4
#define UNVISITED 0xff

typedef __int128 wide; /* holds signed and unsigned values alike */

struct derivation {
	const struct wisp_filter *filter;
	const struct screen_operand *operands;
	struct screen_plan *screen;
	u8 *visited; /* for each instruction, where the screen goes on from there */
	u32 pending; /* comparisons whose outcomes are being followed */
	u8 depths[SCREEN_UNDECIDED + 1];
};

/* Where the screen goes on, if a comparison fails and if it holds. */
struct outcomes {
	u8 fails, holds;
};

static u8 from_instruction(struct derivation *work, u32 at);

static const struct wisp_instruction *instruction(const struct derivation *work, u32 at)
{
	static const struct wisp_instruction end = { WISP_OP_COUNT };

	return at < work->filter->instruction_count ? &work->filter->instructions[at] : &end;
}

static bool starts_a_term(u8 opcode)
{
	return opcode == WISP_OP_LOAD || opcode == WISP_OP_INTEGER;
}

/* From instruction @at on, where the first register holds @truth as 0 or 1. */
static u8 with_truth(struct derivation *work, u32 at, bool truth)
{
	for (const struct wisp_instruction *step; !(step = instruction(work, at++))->slot;) {
		if (step->opcode == WISP_OP_COUNT)
			return truth ? SCREEN_PASSES : SCREEN_REFUSES;
		if (starts_a_term(step->opcode))
			return from_instruction(work, at - 1);
		if (step->opcode == WISP_OP_NOT)
			truth = !truth;
		else if (step->opcode == WISP_OP_AND_THEN || step->opcode == WISP_OP_OR_ELSE)
			at = truth == (step->opcode == WISP_OP_OR_ELSE) ? step->argument : at;
		else if (step->opcode != WISP_OP_TRUTH)
			break;
	}
	return SCREEN_UNDECIDED;
}

static struct outcomes outcomes_at(struct derivation *work, u32 at, bool inverted)
{
	return (struct outcomes){ with_truth(work, at, inverted), with_truth(work, at, !inverted) };
}

static u8 add_test(struct derivation *work, struct screen_test test, struct outcomes next)
{
	struct screen_plan *screen = work->screen;

	if (next.fails == next.holds)
		return next.fails;
	if (screen->count == SCREEN_TESTS_MAX)
		return SCREEN_UNDECIDED;
	test.next[0] = next.fails;
	test.next[1] = next.holds;
	screen->tests[screen->count] = test;
	work->depths[screen->count] = 1 + max(work->depths[next.fails], work->depths[next.holds]);
	return screen->count++;
}

static u64 bits_in(u32 bytes)
{
	return ~0ULL >> (64 - 8 * bytes);
}

static u8 test_range(struct derivation *work, const struct screen_operand *field, wide low,
		     wide high, struct outcomes next)
{
	u64 width = bits_in(field->size);
	wide least = field->is_signed ? -(wide)(width / 2) - 1 : 0;

	low = max(low, least);
	high = min(high, least + width);
	if (low > high)
		return next.fails;
	return add_test(work,
			(struct screen_test){ field->from, .mask = field->mask & width, width,
					      (u64)low - field->add, high - low },
			next);
}

/* == compares the bits. */
static u8 test_equal(struct derivation *work, const struct screen_operand *field, u64 bits,
		     struct outcomes next)
{
	wide value = field->is_signed ? (wide)(s64)bits : (wide)bits;

	return test_range(work, field, value, value, next);
}

static u8 compare(struct derivation *work, const struct screen_operand *field, u8 opcode,
		  wide constant, u32 after)
{
	bool inverted = opcode == WISP_OP_UNEQUAL || opcode >= WISP_OP_GREATER;
	bool inclusive = opcode == WISP_OP_LESS_EQUAL || opcode == WISP_OP_GREATER;
	struct outcomes next = outcomes_at(work, after, inverted);

	if (opcode <= WISP_OP_UNEQUAL)
		return test_equal(work, field, constant, next);
	return test_range(work, field, INT64_MIN, constant - !inclusive, next);
}

/* For a large set, this only refuses what lies outside all of it. */
static u8 test_set(struct derivation *work, const struct screen_operand *field, u32 at)
{
	const s64 *set = wisp_filter_pool(work->filter, instruction(work, at)->argument);
	struct outcomes next = outcomes_at(work, at + 1, false);
	u64 count = instruction(work, at)->constant;

	if (count > SET_TESTS_MAX && set[0] >= 0)
		return test_range(work, field, set[0], set[count - 1],
				  (struct outcomes){ next.fails, SCREEN_UNDECIDED });
	if (count > SET_TESTS_MAX)
		return SCREEN_UNDECIDED;
	while (count--)
		next.fails = test_equal(work, field, set[count], next);
	return next.fails;
}

static bool is_comparison(const struct wisp_instruction *step)
{
	return step->opcode >= WISP_OP_EQUAL && step->opcode < WISP_OP_COUNT && !step->slot;
}

static bool takes_only_truth(u8 opcode)
{
	return opcode == WISP_OP_NOT || opcode == WISP_OP_TRUTH || opcode == WISP_OP_AND_THEN ||
	       opcode == WISP_OP_OR_ELSE || opcode == WISP_OP_COUNT;
}

/* The field is in the first register, and @at is the next instruction. */
static u8 from_integer(struct derivation *work, struct screen_operand field, u32 at)
{
	const struct wisp_instruction *step = instruction(work, at);
	wide constant = (u64)step->constant;

	if (field.add && ~field.mask & bits_in(field.size))
		return SCREEN_UNDECIDED;
	if (step->opcode == WISP_OP_AND && step->immediate && constant <= bits_in(field.size)) {
		field.mask &= constant;
		field.is_signed = false;
		return from_integer(work, field, at + 1);
	}
	if (step->opcode == WISP_OP_IN)
		return test_set(work, &field, at);
	if (takes_only_truth(step->opcode))
		return compare(work, &field, WISP_OP_UNEQUAL, 0, at);
	if (step->opcode == WISP_OP_INTEGER && step->slot) {
		step = instruction(work, ++at);
		if (step->opcode == WISP_OP_NEGATE && -constant >= INT64_MIN) {
			constant = -constant;
			step = instruction(work, ++at);
		}
	}
	return is_comparison(step) ? compare(work, &field, step->opcode, constant, at + 1) :
				     SCREEN_UNDECIDED;
}

/* A text is compared with its NUL, and a pattern of the form "prefix*" without its star. */
static u8 from_text(struct derivation *work, const struct screen_operand *field, u32 at)
{
	const struct wisp_instruction *literal = instruction(work, at),
				      *step = instruction(work, at + 1);
	bool is_pattern = literal->opcode == WISP_OP_PATTERN;
	struct outcomes next;
	const char *text;
	size_t size;

	if ((literal->opcode != WISP_OP_TEXT && !is_pattern) || !is_comparison(step) ||
	    step->opcode > WISP_OP_UNEQUAL)
		return SCREEN_UNDECIDED;
	text = wisp_filter_pool(work->filter, literal->argument);
	size = is_pattern ? strcspn(text, "*\\") : strlen(text) + 1;
	if (size > field->size || (is_pattern && strcmp(text + size, "*")))
		return SCREEN_UNDECIDED;
	next = outcomes_at(work, at + 2, step->opcode == WISP_OP_UNEQUAL);
	for (size_t start; size; size = start) {
		struct screen_test test = { .width = ~0ULL };

		start = (size - 1) & -sizeof(u64);
		test.from = field->from + start;
		test.mask = bits_in(size - start);
		memcpy(&test.low, text + start, size - start);
		next.holds = add_test(work, test, next);
	}
	return next.holds;
}

static u8 from_term(struct derivation *work, u32 at)
{
	const struct wisp_instruction *step = instruction(work, at);
	const struct screen_operand *field;

	if (step->opcode == WISP_OP_INTEGER && takes_only_truth(instruction(work, at + 1)->opcode))
		return with_truth(work, at + 1, step->constant);
	if (step->opcode != WISP_OP_LOAD || !work->operands[step->argument].size)
		return SCREEN_UNDECIDED;
	field = &work->operands[step->argument];
	return field->is_text ? from_text(work, field, at + 1) : from_integer(work, *field, at + 1);
}

static u8 from_instruction(struct derivation *work, u32 at)
{
	if (work->visited[at] != UNVISITED)
		return work->visited[at];
	if (work->pending == SCREEN_DEPTH_MAX)
		return SCREEN_UNDECIDED;
	work->pending++;
	work->visited[at] = from_term(work, at);
	work->pending--;
	return work->visited[at];
}

void screen_derive(const struct wisp_filter *filter, const struct screen_operand *operands,
		   struct screen_plan *screen)
{
	autofree u8 *visited = zalloc(filter->instruction_count);
	struct derivation work = { filter, operands, screen, visited };

	*screen = (struct screen_plan){};
	memset(visited, UNVISITED, filter->instruction_count);
	screen->first = from_instruction(&work, 0);
	screen->is_whole =
		screen->first != SCREEN_UNDECIDED && work.depths[screen->first] <= SCREEN_DEPTH_MAX;
	for (u32 i = 0; i < screen->count; i++)
		screen->is_whole &= !memchr(screen->tests[i].next, SCREEN_UNDECIDED, 2);
}
