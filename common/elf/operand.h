/* SPDX-License-Identifier: MIT */
/*
 * Where a probe's arguments are: by the calling convention, or as an SDT note says. A note has
 * SIZE@PLACE, with the place as the compiler would hand it to the assembler.
 */
#ifndef WISP_COMMON_ELF_OPERAND_H
#define WISP_COMMON_ELF_OPERAND_H

#include "common/elf/image.h"
#include "core/registers.h"

enum convention {
	CONVENTION_C,
	CONVENTION_GO,	     /* in registers, and results in the same ones */
	CONVENTION_GO_STACK, /* of Go's assembly, and of its compiler before 1.17 or 1.18 */
};

struct operand operand_in_register(u8 number);
struct operand operand_on_stack(u32 word);

/* @site is the probe's address. */
int operand_parse(struct image *image, u64 site, const char *text, struct operand *operand);

/* These two are written for each architecture. An argument is found as it is on entry to its
 * function. */
struct operand operand_of_argument(enum convention convention, u32 number);
int operand_take_place(struct image *image, u64 site, const char *at, struct operand *operand);

/* Parsers that those use. The caller frees a name. A sum is of numbers and symbols, such as
 * table-4. */
bool operand_take(const char **at, char wanted);
char *operand_take_name(const char **at);
int operand_take_sum(struct image *image, const char **at, u64 *sum, bool *symbolic);

#endif
