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
	u32 cpu;
	u32 slot;
};

/* Groups do not keep pace, so a thread's later entries may be here before an earlier one's exit. */
typedef VECTOR(struct entered_call) entry_list;

static struct entered_call *latest_entry(const entry_list *entries, u64 until)
{
	struct entered_call *latest = NULL;

	vector_for_each(call, entries)
		if (call->time <= until && (!latest || call->time > latest->time))
			latest = call;
	return latest;
}

/*
 * An exec often moves to another CPU, so that even an entry on this one may be an earlier exec's.
 * Once every group has got this far, earlier entries are those whose exits were lost.
 */
static bool match_exit(entry_list *entries, const struct sample_context *context, u32 *slot)
{
	struct entered_call *call = latest_entry(entries, context->perf_time);
	bool certain = call && call->cpu == context->cpu && !HOLDS(execs, *slot);

	if (!certain && !perf_reader_others_reached(context))
		return false;
	if (call)
		*slot = call->slot;
	if (certain)
		vector_remove(entries, call);
	else
		while ((call = latest_entry(entries, context->perf_time)))
			vector_remove(entries, call);
	return true;
}

static bool match(struct renumbered_calls *calls, u64 key, const struct sample_context *context,
		  bool exit, u32 *slot)
{
	GUARD(&calls->lock);
	entry_list *entries = map_get(&calls->entered, key, entry_list);
	bool taken = !exit || match_exit(entries, context, slot);

	if (!exit)
		*vector_add(entries) =
			(struct entered_call){ context->perf_time, context->cpu, *slot };
	if (!entries->count) {
		free(entries->items);
		map_remove(&calls->entered, entries);
	}
	return taken;
}

void renumbered_free(struct renumbered_calls *calls)
{
	map_for_each(entry_list, entries, &calls->entered)
		free(entries->items);
	map_free(&calls->entered);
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
