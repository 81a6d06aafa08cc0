/* SPDX-License-Identifier: MIT */
/*
 * Turns copies of user stacks into frames, and has the trace name them (symbols.h). A session's
 * target owns one `struct stacks`, which all of the perf reader's groups use at once: each has its
 * own cache of the addresses that it has met, and takes a lock only for a new one.
 */
#ifndef WISP_CONSUMERD_CAPTURE_STACKS_H
#define WISP_CONSUMERD_CAPTURE_STACKS_H

#include "consumerd/capture/symbols.h"

/* These four are for the target, while no group uses it. */
int stacks_open(struct channel *channel, struct stacks **stacks);
void stacks_close(struct stacks *stacks); /* takes NULL too */
void stacks_flush(struct stacks *stacks);
void stacks_restate(struct stacks *stacks);

/* As symbols_preload(). Groups go on meanwhile, until they meet a new address. */
void stacks_preload(struct stacks *stacks);

/* Makes samples carry the registers and @bytes of the stack, which the next function takes. */
void stacks_ask_copy(struct perf_event_attr *attributes, u32 bytes);
struct stack_copy stack_copy_take(struct cursor *sample);

/* Stores at most @room frames, leaf first, and returns their number. */
u32 stacks_unwind(struct stacks *stacks, const struct sample_context *context,
		  const struct stack_copy *copy, u64 *frames, u32 room);
/* For frames that the kernel has unwound. The target's kernel symbols must be loaded. */
void stacks_name_kernel(struct stacks *stacks, const struct sample_context *context,
			const u64 *frames, u32 count);

#endif
