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
	bool sp_too_low; /* the frame before had a size that nothing told */
};

enum step {
	STEP_TAKEN,
	STEP_OUTERMOST,
	STEP_CUT,     /* the copy ends here, or makes no sense */
	STEP_UNKNOWN, /* the image does not describe this code; the walk has not moved */
};

/* It borrows the image. */
struct unwinder *unwinder_new(struct image *image);
void unwinder_free(struct unwinder *unwinder);

enum step unwind_step(struct unwinder *unwinder, u64 address, struct walk *walk);
enum step unwind_by_frame_pointer(struct walk *walk);

/*
 * These two are each machine's own. The first guesses at a step out of code that has neither tables
 * nor a frame of its own, and may spoil the walk. The second completes any step.
 */
bool unwind_frameless(struct walk *walk);
void unwind_return(struct walk *walk, bool size_known);

bool walk_read(const struct walk *walk, u64 address, u64 *word);

#endif
