/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * The scheduler's busiest tracepoints, from their arguments. Each program makes the record that
 * tracefs describes. The daemon uses it only where that record has just these fields.
 */
#ifndef WISP_BPF_EVENTS_SCHED_H
#define WISP_BPF_EVENTS_SCHED_H

#include "bpf/events/emit.h"

#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_REPORT 0x7f
#define TASK_REPORT_IDLE 0x80
#define TASK_REPORT_PREEMPTED 0x100
#define TASK_IDLE 0x402
#define TASK_RTLOCK_WAIT 0x1000
#define TASK_FROZEN 0x8000

/* The state that /proc would show, as one bit. */
static __always_inline u64 reported_state(bool preempted, u64 state, u64 exit_state)
{
	u64 bits = (state | exit_state) & TASK_REPORT;

	if (preempted)
		return TASK_REPORT_PREEMPTED;
	if (state & (TASK_RTLOCK_WAIT | TASK_FROZEN))
		return TASK_UNINTERRUPTIBLE;
	if ((state & TASK_IDLE) == TASK_IDLE)
		return TASK_REPORT_IDLE;
	bits |= bits >> 1;
	bits |= bits >> 2;
	bits |= bits >> 4;
	return bits ^ bits >> 1;
}

/* Marks a gap, if a switch between these two threads would have been recorded. */
__noinline int note_withheld(u32 expected, u32 seen, u64 since)
{
	const struct events_shared *shared = shared_state();
	struct events_slot *first = first_slot();

	if (!shared || !first || !(shared->gate & GATE_OPEN))
		return 0;
	if (shared->gate & GATE_FOLLOWING &&
	    !(has_thread(shared->followed, expected) || has_thread(shared->followed, seen)))
		return 0;
	if (directory(shared)->tracker_at &&
	    !(has_thread(shared->tracked, expected) || has_thread(shared->tracked, seen)))
		return 0;
	add_between(&first->withheld, since, now(shared));
	ring_bell(shared, first->hit.number / WISP_LEVELS);
	return 0;
}

static __always_inline void emit_switch(u64 *arguments, const struct events_shared *shared,
					struct events_slot *first, u32 abilities)
{
	struct task_struct *previous = (void *)arguments[1], *next = (void *)arguments[2];
	u32 previous_tid = previous->pid, next_tid = next->pid;
	struct trace_event_raw_sched_switch *raw;
	struct events_slot *slot;

	if (!follows_subjects(shared, previous, previous_tid, next_tid) || !(slot = claim()))
		return;
	raw = (void *)slot->hit.raw;
	copy_name(raw->prev_comm, previous->comm);
	raw->prev_pid = previous_tid;
	raw->prev_prio = previous->prio;
	raw->prev_state = reported_state((u8)arguments[0], arguments[3], previous->exit_state);
	copy_name(raw->next_comm, next->comm);
	raw->next_pid = next_tid;
	raw->next_prio = next->prio;
	describe_task(&slot->hit, previous, WISP_SITE_TRACEPOINT, false);
	slot->hit.is_direct = true;
	emit_about(arguments, shared, slot, previous, directory(shared)->direct_at[DIRECT_SWITCH],
		   previous_tid, next_tid, abilities);
	first->switched_at =
		settings.sampled ? now(shared) : slot->ring.mark[slot->ring.count & 1].time;
	release(slot);
}

/*
 * Some kernels give no program some switches. That shows at the CPU's next one: it is from another
 * task than the last was to.
 */
static __always_inline int sched_switch(u64 *arguments, u32 abilities)
{
	struct task_struct *previous = (void *)arguments[1], *next = (void *)arguments[2];
	const struct events_shared *shared = shared_state();
	struct events_slot *first = first_slot();
	u64 since;

	if (!shared || !first)
		return count_missed();
	since = first->switched_at;
	emit_switch(arguments, shared, first, abilities);
	if (unlikely(first->running != (u64)previous) && first->running)
		note_withheld(first->running_tid, previous->pid, since);
	first->running = (u64)next;
	first->running_tid = next->pid;
	return 0;
}

static __always_inline int emit_wakeup(u64 *arguments, enum direct_tracepoint site, u32 abilities)
{
	struct task_struct *current = bpf_get_current_task_btf(), *woken = (void *)arguments[0];
	const struct events_shared *shared = shared_state();
	struct trace_event_raw_sched_wakeup_template *raw;
	struct events_slot *slot;
	u32 tid = woken->pid;

	if (!shared || !follows_subjects(shared, current, tid, 0) || !(slot = claim()))
		return 0;
	raw = (void *)slot->hit.raw;
	copy_name(raw->comm, woken->comm);
	raw->pid = tid;
	raw->prio = woken->prio;
	raw->target_cpu = woken->thread_info.cpu;
	describe_task(&slot->hit, current, WISP_SITE_TRACEPOINT, false);
	slot->hit.is_direct = true;
	emit_about(arguments, shared, slot, current, directory(shared)->direct_at[site], tid, 0,
		   abilities);
	release(slot);
	return 0;
}

#define sched_waking(arguments, abilities) emit_wakeup(arguments, DIRECT_WAKING, abilities)
#define sched_wakeup(arguments, abilities) emit_wakeup(arguments, DIRECT_WAKEUP, abilities)

PROGRAM("tp_btf/sched_switch", sched_switch, 0)
PROGRAM("tp_btf/sched_waking", sched_waking, 0)
PROGRAM("tp_btf/sched_wakeup", sched_wakeup, 0)

#endif
