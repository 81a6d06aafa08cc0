// SPDX-License-Identifier: MIT
#include "common/symbols/code.h"

#include <unistd.h>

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

static bool is(u32 instruction, struct pattern pattern)
{
	return (instruction & pattern.mask) == pattern.bits;
}

/* Or 0, which is no instruction. */
static u32 fetch(const struct image *image, u64 address)
{
	u64 offset = image_offset_of(image, address, PF_X);
	u32 instruction;

	if (offset == NO_PLACE || address % INSTRUCTION_SIZE ||
	    pread(image->fd, &instruction, sizeof(instruction), offset) != sizeof(instruction))
		return 0;
	return instruction;
}

/* A breakpoint between the two makes the store fail each time, so the loop never ends. */
static bool is_in_exclusive_pair(const struct image *image, u64 start, u64 address)
{
	for (u64 at = address; at >= start && address - at < EXCLUSIVE_BYTES_MAX;
	     at -= INSTRUCTION_SIZE) {
		u32 instruction = fetch(image, at);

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
