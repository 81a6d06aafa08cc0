// SPDX-License-Identifier: MIT
#include "consumerd/source/kernel/perf/renumbered.h"

#include "common/base/guard.h"
#include "common/tracefs/syscall.h"
#include "core/syscall.h"

static const u16 execs[] = { WISP_EXEC_SLOTS };
static const u16 sigreturns[] = { WISP_SIGRETURN_SLOTS, SYSCALL_UNKNOWN,
				  WISP_SYSCALLS + SYSCALL_UNKNOWN };

#define HOLDS(slots, slot) holds(slots, ARRAY_SIZE(slots), slot)

static bool holds(const u16 *slots, u32 count, u32 slot)
{
	while (count--)
		if (slots[count] == slot)
			return true;
	return false;
}

u32 renumbered_lookalikes(u32 number, const u16 **slots)
{
	for (u32 slot = number; slot < 2 * WISP_SYSCALLS; slot += WISP_SYSCALLS) {
		if (HOLDS(execs, slot)) {
			*slots = execs;
			return ARRAY_SIZE(execs);
		}
		if (HOLDS(sigreturns, slot)) {
			*slots = sigreturns;
			return ARRAY_SIZE(sigreturns);
		}
	}
	return 0;
}

struct entered_call {
	u64 time;
	u32 slot;
};

static bool match(struct renumbered_calls *calls, u64 key, const struct sample_context *context,
		  bool exit, u32 *slot)
{
	GUARD(&calls->lock);
	struct entered_call *call = map_look(&calls->entered, key);
	bool as_expected = exit ? call && call->time <= context->perf_time : !call;

	if (!as_expected && !perf_reader_others_reached(context))
		return false;
	if (!exit) {
		*map_get(&calls->entered, key, struct entered_call) =
			(struct entered_call){ context->perf_time, *slot };
	} else if (as_expected) {
		*slot = call->slot;
		map_remove(&calls->entered, call);
	}
	return true;
}

bool renumbered_take(struct renumbered_calls *calls, const struct sample_context *context,
		     bool exit, u32 *slot)
{
	/* A thread that execs takes its process's id, so that is where its call is kept. */
	if (unlikely(HOLDS(execs, *slot) && context->tid))
		return match(calls, 1ULL << 32 | context->pid, context, exit, slot);
	if (unlikely(HOLDS(sigreturns, *slot) && context->tid))
		return match(calls, context->tid, context, exit, slot);
	return true;
}
