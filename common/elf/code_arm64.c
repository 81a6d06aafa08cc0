// SPDX-License-Identifier: MIT
#include "common/elf/code.h"

#include "common/base/error.h"

#define INSTRUCTION_SIZE 4
#define EXCLUSIVE_BYTES_MAX 128 /* from a load-exclusive to its store, by Arm's rules */

struct pattern {
	u32 mask;
	u32 bits;
};

static const struct pattern nop = { 0xffffffff, 0xd503201f };
static const struct pattern adrp = { 0x9f000000, 0x90000000 };
static const struct pattern add_number = { 0xffc00000, 0x91000000 };
static const struct pattern load_literal = { 0x3b000000, 0x18000000 };
static const struct pattern load_exclusive = { 0x3fc00000, 0x08400000 };
static const struct pattern store_exclusive = { 0x3fc00000, 0x08000000 };
static const struct pattern swap_pair = { 0xbfa00000, 0x08200000 }; /* CASP; it matches those two */
static const struct pattern branch = { 0xfc000000, 0x14000000 };
static const struct pattern branch_and_link = { 0xfc000000, 0x94000000 };
static const struct pattern branch_on_flags = { 0xff000000, 0x54000000 };
static const struct pattern branch_on_zero = { 0x7e000000, 0x34000000 };
static const struct pattern branch_on_bit = { 0x7e000000, 0x36000000 };
static const struct pattern branch_to_register = { 0xfe000000, 0xd6000000 };
static const struct pattern undefined = { 0xffff0000, 0x00000000 };
static const struct pattern breakpoint = { 0xffe0001f, 0xd4200000 };
static const struct pattern hint = { 0xfffff01f, 0xd503201f };
static const struct pattern system_call = { 0xffe0001f, 0xd4000001 };
static const struct pattern load_or_store = { 0x0a000000, 0x08000000 };
static const struct pattern store_pair = { 0x3a400000, 0x28000000 };
static const struct pattern store_at_offset = { 0x3bc00000, 0x39000000 };
static const struct pattern load_at_offset = { 0x3b000000, 0x39000000 };

static bool is(u32 instruction, struct pattern pattern)
{
	return (instruction & pattern.mask) == pattern.bits;
}

/* Gives 0, which is not a valid instruction, if there is none. */
static u32 fetch(const struct image *image, u64 address)
{
	u32 instruction;

	if (address % INSTRUCTION_SIZE ||
	    image_read(image, address, PF_X, &instruction, INSTRUCTION_SIZE) != INSTRUCTION_SIZE)
		return 0;
	return instruction;
}

/* A breakpoint between the two makes the store fail each time, so the loop never ends. */
static bool is_in_exclusive_pair(const struct image *image, u64 start, u64 address)
{
	for (u64 at = address; at >= start && address - at < EXCLUSIVE_BYTES_MAX;
	     at -= INSTRUCTION_SIZE) {
		u32 instruction = fetch(image, at);

		if (is(instruction, swap_pair))
			continue;
		if (is(instruction, load_exclusive))
			return true;
		if (is(instruction, store_exclusive))
			return at == address;
	}
	return false;
}

int code_check_place(const struct image *image, u64 start, u64 address)
{
	u64 before = (address - start) & -INSTRUCTION_SIZE;

	if (address != start + before)
		return fail(-EINVAL, "it is inside an instruction; use +%llu or +%llu", before,
			    before + INSTRUCTION_SIZE);
	if (!fetch(image, address))
		return fail(-ENOEXEC, "there is no instruction at 0x%llx", address);
	if (is_in_exclusive_pair(image, start, address))
		return fail(-ENOTSUP,
			    "a probe inside an atomic operation would hang it; try another offset");
	/* Kernels either refuse this one or, in trying to emulate it, crash. */
	if (is(fetch(image, address), load_literal))
		return fail(-ENOTSUP, "a probe on a load of a literal is not safe; add +%llu",
			    before + INSTRUCTION_SIZE);
	return 0;
}

u64 code_skip_vector(const struct image *image, u64 start)
{
	return start;
}

bool code_is_nop(const struct image *image, u64 address)
{
	return is(fetch(image, address), nop);
}

/* Of 21 bits with a sign, the low two stand apart from the others. */
static u64 page_taken(u32 instruction, u64 at)
{
	s64 pages = (s32)(instruction << 8) >> 13;

	return (at & ~0xfffULL) + (pages * 4 + (instruction >> 29 & 3)) * 0x1000;
}

/* An address is made in two steps: adrp takes its page, and add its place there. */
void code_find_choices(const struct image *image, const struct symbol *resolver,
		       address_list *choices)
{
	u64 pages[32];
	u32 instruction;

	memset(pages, 0xff, sizeof(pages));
	for (u64 at = resolver->address;
	     at - resolver->address < resolver->size && (instruction = fetch(image, at));
	     at += INSTRUCTION_SIZE) {
		u32 to = instruction & 31, from = instruction >> 5 & 31;
		u64 address = pages[from] + (instruction >> 10 & 0xfff);

		if (is(instruction, adrp)) {
			pages[to] = page_taken(instruction, at);
		} else if (is(instruction, add_number)) {
			if (pages[from] != NO_PLACE && code_is_in_text(image, address))
				*vector_add(choices) = address;
			pages[to] = NO_PLACE;
		}
	}
}

bool code_is_lock_prefix(u8 byte)
{
	return false;
}

static u32 bits_of(u32 instruction, int lowest, int count)
{
	return instruction >> lowest & ((1U << count) - 1);
}

/* Results go to the lowest field. A load or store may write any register that it names. */
bool code_may_write(const struct image *image, u64 address, u8 number)
{
	u32 instruction = fetch(image, address);

	if (is(instruction, hint) || is(instruction, store_at_offset))
		return false;
	if (is(instruction, store_pair))
		return bits_of(instruction, 23, 1) && bits_of(instruction, 5, 5) == number;
	if (!instruction || is(instruction, system_call) || bits_of(instruction, 0, 5) == number)
		return true;
	if (!is(instruction, load_or_store) || is(instruction, load_literal) ||
	    is(instruction, load_at_offset))
		return false;
	return bits_of(instruction, 5, 5) == number || bits_of(instruction, 10, 5) == number ||
	       bits_of(instruction, 16, 5) == number;
}

/* A signed count of instructions, in @count bits. */
static u64 target_of(u32 instruction, u64 address, int lowest, int count)
{
	return address + (s64)((s32)(instruction << (32 - lowest - count)) >> (32 - count)) *
				 INSTRUCTION_SIZE;
}

/* The lowest bit of a condition's @code negates it, but for "always". */
static u64 flags_that_jump(u8 code)
{
	u64 mask = 0;

	for (u32 index = 0; index < 16; index++) {
		bool overflow = index & 1, carry = index & 2, zero = index & 4,
		     negative = index & 8;
		bool at_least = negative == overflow;
		const bool holds[] = { zero,	       carry,	 negative,	    overflow,
				       carry && !zero, at_least, at_least && !zero, !(code & 1) };

		mask |= (u64)(holds[code >> 1] != (code & 1)) << index;
	}
	return mask;
}

/* In a branch, register 31 is zero. */
static struct operand register_in(u32 instruction, int lowest)
{
	u8 number = bits_of(instruction, lowest, 5);

	return (struct operand){ 0, number == REGISTER_SP ? REGISTER_NONE : number, REGISTER_NONE,
				 .size = 8 };
}

static void describe_register_test(u32 instruction, struct flow *flow)
{
	bool wide = bits_of(instruction, 31, 1), one_bit = is(instruction, branch_on_bit);

	flow->kind = FLOW_JUMP;
	flow->target = target_of(instruction, flow->address, 5, one_bit ? 14 : 19);
	flow->test.kind = bits_of(instruction, 24, 1) ? TEST_NONZERO : TEST_ZERO;
	flow->test.value = register_in(instruction, 0);
	if (one_bit)
		flow->test.mask = 1ULL << (32 * wide + bits_of(instruction, 19, 5));
	else
		flow->test.mask = wide ? UINT64_MAX : UINT32_MAX;
}

static void describe_register_branch(u32 instruction, struct flow *flow)
{
	static const enum flow_kind kinds[] = { FLOW_INDIRECT, FLOW_CALL, FLOW_RETURN, FLOW_TRAP };

	flow->kind = kinds[bits_of(instruction, 21, 2)];
	/* The kernel cannot step over those that also authenticate their target, such as retaa. */
	flow->unprobeable = bits_of(instruction, 11, 1);
	if (flow->kind == FLOW_INDIRECT)
		flow->test =
			(struct jump_test){ register_in(instruction, 5), .kind = TEST_OUTSIDE };
}

bool code_decode(const u8 *bytes, size_t size, u64 address, struct flow *flow)
{
	u32 instruction;

	if (size < INSTRUCTION_SIZE || address % INSTRUCTION_SIZE)
		return false;
	memcpy(&instruction, bytes, sizeof(instruction));
	*flow = (struct flow){ address, INSTRUCTION_SIZE };
	if (is(instruction, branch) || is(instruction, branch_and_link)) {
		flow->kind = is(instruction, branch) ? FLOW_JUMP : FLOW_CALL;
		flow->target = target_of(instruction, address, 0, 26);
	} else if (is(instruction, branch_on_flags)) {
		flow->kind = FLOW_JUMP;
		flow->target = target_of(instruction, address, 5, 19);
		flow->test.kind = TEST_FLAGS;
		flow->test.mask = flags_that_jump(bits_of(instruction, 0, 4));
		flow->unprobeable = bits_of(instruction, 4, 1); /* bc.cond */
	} else if (is(instruction, branch_on_zero) || is(instruction, branch_on_bit)) {
		describe_register_test(instruction, flow);
	} else if (is(instruction, branch_to_register)) {
		describe_register_branch(instruction, flow);
	} else if (is(instruction, load_literal)) {
		u32 width = bits_of(instruction, 30, 2);

		flow->target = target_of(instruction, address, 5, 19);
		flow->literal_size = bits_of(instruction, 26, 1) ? 4 << width : width == 1 ? 8 : 4;
	} else if (is(instruction, undefined) || is(instruction, breakpoint)) {
		flow->kind = FLOW_TRAP;
	} else if (is(instruction, nop)) {
		flow->kind = FLOW_PADDING;
	}
	return true;
}
