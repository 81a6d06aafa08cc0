/* SPDX-License-Identifier: MIT */
/*
 * Turns copies of user stacks into frames, and sees to it that the trace can name them. It must
 * hear of forks and mappings in time order with the stacks. One thread uses it at a time.
 */
#ifndef WISP_CONSUMERD_CAPTURE_STACKS_H
#define WISP_CONSUMERD_CAPTURE_STACKS_H

#include "consumerd/capture/catalog.h"

struct stacks {
	struct processes processes;
	struct catalog *catalog;
};

/* These two are for the control thread. Closing takes NULL too. */
int stacks_open(struct channel *channel, struct stacks **stacks);
void stacks_close(struct stacks *stacks);

/* For one event on each CPU, whose records all go to the next function. */
static inline void stacks_ask_changes(struct perf_event_attr *attributes)
{
	processes_ask(attributes);
}

static inline void stacks_take_change(struct stacks *stacks, const struct perf_event_header *record)
{
	processes_take(&stacks->processes, record);
}

/* Makes samples carry the registers and @bytes of the stack, which the next function takes. */
void stacks_ask_copy(struct perf_event_attr *attributes, u32 bytes);
struct stack_copy stack_copy_take(struct cursor *sample);

/* Stores at most @room frames, leaf first, and returns their number. @time is the session's. */
u32 stacks_unwind(struct stacks *stacks, u32 pid, u32 tid, u64 time, const struct stack_copy *copy,
		  u64 *frames, u32 room);

static inline void stacks_flush(struct stacks *stacks)
{
	catalog_flush(stacks->catalog);
}

static inline void stacks_restate(struct stacks *stacks)
{
	catalog_forget(stacks->catalog);
}

#endif
