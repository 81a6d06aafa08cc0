/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * The filter machine's bytecode and its verifier. core/filter_run.h is the interpreter.
 *
 * A filter is one block without pointers: this header, its instructions, its operands, then a
 * pool of strings and sets. An operand names a field or a context. Whoever runs a filter binds
 * the names to its own data once, and then loads operands by number (core/operand.h). If one cannot
 * be bound, the event does not match.
 *
 * An instruction works on register `slot`. A binary one takes its right side from the next
 * register or, if `immediate`, from `constant`, which is then below 2^63. Jumps go forward, so a
 * filter always ends.
 */
#ifndef WISP_CORE_FILTER_H
#define WISP_CORE_FILTER_H

#include "core/port.h"

#define WISP_FILTER_BYTES_MAX (128 * 1024)
#define WISP_FILTER_INSTRUCTIONS_MAX 4096
#define WISP_FILTER_OPERANDS_MAX 32
#define WISP_FILTER_REGISTERS 16

enum wisp_opcode {
	WISP_OP_LOAD,	 /* operand number `argument` */
	WISP_OP_INTEGER, /* `constant`, as unsigned */
	WISP_OP_REAL,	 /* the bits of a double, in `constant`; never true in the kernel */
	WISP_OP_TEXT,	 /* the string at offset `argument` */
	WISP_OP_PATTERN, /* the same, as a pattern of core/glob.h */
	WISP_OP_NEGATE,
	WISP_OP_INVERT,
	WISP_OP_NOT,
	WISP_OP_TRUTH,
	WISP_OP_IN,	  /* whether it is among the `constant` sorted s64 at offset `argument` */
	WISP_OP_AND_THEN, /* if false, go to instruction `argument` with 0 */
	WISP_OP_OR_ELSE,  /* if true, go there with 1 */
	WISP_OP_SHIFT_LEFT,
	WISP_OP_SHIFT_RIGHT,
	WISP_OP_AND,
	WISP_OP_XOR,
	WISP_OP_OR,
	WISP_OP_EQUAL,
	WISP_OP_UNEQUAL,
	WISP_OP_LESS,
	WISP_OP_LESS_EQUAL,
	WISP_OP_GREATER,
	WISP_OP_GREATER_EQUAL,
	WISP_OP_COUNT,
};

struct wisp_instruction {
	u8 opcode;
	u8 slot;
	u16 immediate;
	u32 argument;
	s64 constant;
};

#define WISP_NO_INDEX 0xffffffffU

struct wisp_operand {
	u32 name;    /* offset of a string */
	u32 context; /* whether it is $ctx.NAME and not a field */
	u32 index;   /* the element of an array or sequence, or WISP_NO_INDEX */
	u32 unused;
};

struct wisp_filter {
	u32 size; /* a multiple of 8; the last byte is 0 */
	u16 instruction_count;
	u16 operand_count;
	struct wisp_instruction instructions[];
};

static inline const struct wisp_operand *wisp_filter_operand(const struct wisp_filter *filter,
							     u32 number)
{
	return (const struct wisp_operand *)&filter->instructions[filter->instruction_count] +
	       number;
}

static inline const void *wisp_filter_pool(const struct wisp_filter *filter, u32 offset)
{
	return (const char *)filter + offset;
}

/* An operand as it is bound. The name is borrowed from the filter. */
struct wisp_named_operand {
	u32 number;
	const char *name; /* NULL past the last operand */
	bool context;
	u32 index;
};

static inline struct wisp_named_operand wisp_operand_at(const struct wisp_filter *filter,
							u32 number)
{
	const struct wisp_operand *operand;

	if (!filter || number >= filter->operand_count)
		return (struct wisp_named_operand){};
	operand = wisp_filter_operand(filter, number);
	return (struct wisp_named_operand){ number, wisp_filter_pool(filter, operand->name),
					    operand->context, operand->index };
}

/* The loop that binds a filter. A NULL @filter has no operands. */
#define wisp_for_each_operand(operand, filter)                                             \
	for (struct wisp_named_operand operand = wisp_operand_at(filter, 0); operand.name; \
	     operand = wisp_operand_at(filter, operand.number + 1))

static inline bool wisp_instruction_valid(const struct wisp_filter *filter, u32 number)
{
	const struct wisp_instruction *step = &filter->instructions[number];
	bool takes_next = step->opcode >= WISP_OP_SHIFT_LEFT && !step->immediate;

	if (step->opcode >= WISP_OP_COUNT || step->slot + takes_next >= WISP_FILTER_REGISTERS)
		return false;
	switch (step->opcode) {
	case WISP_OP_LOAD:
		return step->argument < filter->operand_count;
	case WISP_OP_TEXT:
	case WISP_OP_PATTERN:
		return step->argument < filter->size;
	case WISP_OP_IN:
		return step->argument <= filter->size && step->argument % sizeof(s64) == 0 &&
		       (u64)step->constant <= (filter->size - step->argument) / sizeof(s64);
	case WISP_OP_AND_THEN:
	case WISP_OP_OR_ELSE:
		return step->argument > number && step->argument <= filter->instruction_count;
	default:
		return true;
	}
}

/* Whether the @size bytes at @filter, which nobody else can change, are safe to run. */
static inline bool wisp_filter_valid(const struct wisp_filter *filter, size_t size)
{
	u32 i;

	if (size < sizeof(*filter) || size > WISP_FILTER_BYTES_MAX || size != filter->size ||
	    size % sizeof(s64) || ((const char *)filter)[size - 1] || !filter->instruction_count ||
	    filter->instruction_count > WISP_FILTER_INSTRUCTIONS_MAX ||
	    filter->operand_count > WISP_FILTER_OPERANDS_MAX ||
	    sizeof(*filter) + filter->instruction_count * sizeof(struct wisp_instruction) +
			    filter->operand_count * sizeof(struct wisp_operand) >
		    size)
		return false;
	for (i = 0; i < filter->operand_count; i++)
		if (wisp_filter_operand(filter, i)->name >= size)
			return false;
	for (i = 0; i < filter->instruction_count; i++)
		if (!wisp_instruction_valid(filter, i))
			return false;
	return true;
}

#endif
