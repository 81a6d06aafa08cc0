/* SPDX-License-Identifier: MIT */
/*
 * One step up a copied stack, by the call frame information that libdw finds in an image. What it
 * says about each address is kept in a form that takes a few loads to apply.
 */
#ifndef WISP_CONSUMERD_CAPTURE_UNWIND_H
#define WISP_CONSUMERD_CAPTURE_UNWIND_H

#include "common/elf/image.h"
#include "core/registers.h"

/* A thread's registers, and its stack from the stack pointer up. It borrows the bytes. */
struct stack_copy {
	u64 abi; /* PERF_SAMPLE_REGS_ABI_*; 0 for a thread of the kernel */
	u64 registers[REGISTERS];
	const u8 *bytes;
	u64 size;
};

/* A walk starts with the copy's registers and `exact` set. */
struct walk {
	const struct stack_copy *copy;
	u64 registers[REGISTERS];
	bool exact;	 /* the instruction pointer is not a return address */
	bool sp_too_low; /* the size of the frame before is not known */
};

enum unwind_result {
	UNWIND_STEPPED,
	UNWIND_OUTERMOST,
	UNWIND_CUT,	/* the copy ends here, or makes no sense */
	UNWIND_UNKNOWN, /* the image does not describe this code; the walk has not moved */
};

#define ROW_SAVED_MAX (REGISTERS_PRESERVED + 1) /* and the return address */

/* How to step out of the function at one address. */
struct unwind_row {
	u64 address;
	u8 kind;
	u8 base;
	u8 saved_count;
	u8 saved[ROW_SAVED_MAX];
	s16 places[ROW_SAVED_MAX];
	s32 offset;
};

enum unwind_row_kind {
	ROW_EMPTY,
	ROW_PLAIN,   /* the frame is at register `base` plus `offset`, and saved values are in it */
	ROW_COMPLEX, /* it takes DWARF expressions */
	ROW_OUTERMOST,
	ROW_UNKNOWN,
	ROW_FRAME_POINTER, /* for code that has no file */
};

/* It borrows the image. */
struct unwinder *unwinder_new(struct image *image);
void unwinder_free(struct unwinder *unwinder);
/* Does now the slow work that the first rows may need. */
void unwinder_preload(struct unwinder *unwinder);

/* Good until the next call. */
const struct unwind_row *unwind_find_row(struct unwinder *unwinder, u64 address);

/* Each takes one step. The first is for any row but a complex one, and the second for those. */
enum unwind_result unwind_by_row(const struct unwind_row *row, struct walk *walk);
enum unwind_result unwind_by_expressions(struct unwinder *unwinder, const struct unwind_row *row,
					 struct walk *walk);
enum unwind_result unwind_by_frame_pointer(struct walk *walk);

/*
 * These two are each architecture's own. The first guesses at a step out of code that has neither
 * tables nor a frame of its own, and may spoil the walk. The second completes any step.
 */
bool unwind_frameless(struct walk *walk);
void unwind_return(struct walk *walk, bool size_known);

bool walk_read(const struct walk *walk, u64 address, u64 *word);

#endif
