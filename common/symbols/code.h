/* SPDX-License-Identifier: MIT */
/*
 * Questions about an image's machine code. The kernel puts a breakpoint wherever it is told to,
 * and one inside an instruction changes what the program does, so each place is checked here first.
 */
#ifndef WISP_COMMON_SYMBOLS_CODE_H
#define WISP_COMMON_SYMBOLS_CODE_H

#include "common/symbols/image.h"

typedef VECTOR(u64) address_list;

/* Fails unless decoding from @start arrives at @address, and a probe can stand there. */
int code_check_place(const struct image *image, u64 start, u64 address);

/* The first place past x86's AVX instructions at @start that leave the arguments as they are. */
u64 code_skip_vector(const struct image *image, u64 start);

bool code_is_nop(const struct image *image, u64 address);

static inline bool code_is_in_text(const struct image *image, u64 address)
{
	GElf_Shdr text;

	return image_section(image, ".text", &text) && address - text.sh_addr < text.sh_size;
}

/* Appends the functions among which the resolver of an indirect symbol chooses. */
void code_find_choices(const struct image *image, const struct symbol *resolver,
		       address_list *choices);

#endif
