// SPDX-License-Identifier: MIT
/*
 * The arguments of an SDT note. An operand that is accepted is one that the BPF program can read.
 * Covers: common/elf/notes common/elf/operand
 */
#include "common/elf/notes.h"
#include "tests/fuzz/fuzz.h"

void fuzz(struct cursor input)
{
	struct symbol table = { 0x4000, 8, "table" };
	struct image image = { .symbols_loaded = true, .symbols = { &table, 1 } };
	autofree char *arguments = take_string(&input);
	struct sdt_note note = { "provider", "name", arguments, 0x1000 };
	u32 count = note_argument_count(&note);
	struct operand operand;

	for (u32 i = 0; i < count; i++) {
		if (refused(note_argument(&image, &note, i, &operand)))
			continue;
		require(operand.base <= REGISTER_NONE && operand.index <= REGISTER_NONE);
		require(operand.size <= 8 && __builtin_popcount(operand.size) == 1);
		require(operand.scale <= 8 && __builtin_popcount(operand.scale) == 1);
	}
	require(note_argument(&image, &note, count, &operand) == -ERANGE);
}
