// SPDX-License-Identifier: MIT
#include "consumerd/source/kernel/perf/renumbered.h"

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

/* A thread that execs takes its process's id, so that is where its call is kept. */
static u16 *memory_for(struct tasks *tasks, u32 pid, u32 tid, u32 slot)
{
	if (!tid)
		return NULL;
	if (HOLDS(execs, slot))
		return &tasks_find(tasks, pid)->exec_slot;
	return HOLDS(sigreturns, slot) ? &tasks_find(tasks, tid)->sigreturn_slot : NULL;
}

void renumbered_enter(struct tasks *tasks, u32 pid, u32 tid, u32 slot)
{
	u16 *entered = memory_for(tasks, pid, tid, slot);

	if (unlikely(entered))
		*entered = slot;
}

u32 renumbered_exit(struct tasks *tasks, u32 pid, u32 tid, u32 slot)
{
	u16 *entered = memory_for(tasks, pid, tid, slot);

	if (unlikely(entered && *entered)) {
		slot = *entered;
		*entered = 0;
	}
	return slot;
}
