/* SPDX-License-Identifier: MIT */
/*
 * Decodes an image's instructions. The kernel puts a breakpoint wherever it is told to,
 * and one inside an instruction changes what the program does, so each place is checked here first.
 */
#ifndef WISP_COMMON_ELF_CODE_H
#define WISP_COMMON_ELF_CODE_H

#include "common/elf/image.h"
#include "core/breakpoint.h"

typedef VECTOR(u64) address_list;

enum flow_kind {
	FLOW_ON, /* to the next instruction, like the following three */
	FLOW_PADDING,
	FLOW_PUSH,
	FLOW_CALL,
	FLOW_JUMP, /* to `target`, if `test` holds */
	FLOW_INDIRECT,
	FLOW_TABLE, /* an indirect jump that is marked as a switch's */
	FLOW_RETURN,
	FLOW_TRAP,
};

/* Where control goes from one instruction. */
struct flow {
	u64 address;
	u8 size;
	enum flow_kind kind;
	u64 target;	 /* of a direct jump or call, or the address of a literal; else 0 */
	u8 literal_size; /* of the data that it loads from among the code */
	u64 reads;	 /* the start of data whose end it does not show, such as a table; or 0 */
	struct jump_test test;
	bool unprobeable; /* the kernel would refuse it, or `test` cannot describe it */
};

static inline bool flow_goes_on(const struct flow *flow)
{
	return flow->kind < FLOW_JUMP ||
	       (flow->kind == FLOW_JUMP && flow->test.kind != TEST_ALWAYS);
}

/* Both give false for bytes that are no instruction. */
bool code_decode(const u8 *bytes, size_t size, u64 address, struct flow *flow);
bool code_flow_at(const struct image *image, u64 address, struct flow *flow);

bool code_is_lock_prefix(u8 byte);

/* Whether the instruction may write register @number. It errs towards yes. */
bool code_may_write(const struct image *image, u64 address, u8 number);

/* Fails unless decoding from @start arrives at @address, and a probe can stand there. */
int code_check_place(const struct image *image, u64 start, u64 address);

/* The first place past x86's AVX instructions at @start that leave the arguments as they are. */
u64 code_skip_vector(const struct image *image, u64 start);

bool code_is_nop(const struct image *image, u64 address);

bool code_is_in_text(const struct image *image, u64 address);
bool code_is_in_plt(const struct image *image, u64 address);

/* Appends the functions among which the resolver of an indirect symbol chooses. */
void code_find_choices(const struct image *image, const struct symbol *resolver,
		       address_list *choices);

#endif
