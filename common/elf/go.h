/* SPDX-License-Identifier: MIT */
/* Go's functions have their own calling conventions, and start again after growing the stack. */
#ifndef WISP_COMMON_ELF_GO_H
#define WISP_COMMON_ELF_GO_H

#include "common/elf/operand.h"

/* Zeroed for a file without Go's code. */
struct go_text {
	u64 start, end;
	bool uses_registers;
};

struct go_text go_text_of(struct image *image);

/* CONVENTION_C for what is not Go's, as in a program that uses cgo. @function may be NULL. */
enum convention go_convention(const struct go_text *text, const struct symbol *function);

/* The first place past the check of the stack, which is repeated after the stack has grown. */
u64 go_skip_stack_check(struct image *image, u64 start);

#endif
