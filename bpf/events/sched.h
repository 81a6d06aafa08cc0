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

static __always_inline int sched_switch(u64 *arguments, u32 abilities)
{
	struct task_struct *previous = (void *)arguments[1], *next = (void *)arguments[2];
	const struct events_shared *shared = shared_state();
	u32 previous_tid = previous->pid, next_tid = next->pid;
	struct trace_event_raw_sched_switch *raw;
	struct events_slot *slot;

	if (!shared || !follows_subjects(shared, previous, previous_tid, next_tid) ||
	    !(slot = claim()))
		return 0;
	raw = (void *)slot->hit.raw;
	copy_name(raw->prev_comm, previous->comm);
	raw->prev_pid = previous_tid;
	raw->prev_prio = previous->prio;
	raw->prev_state = reported_state((u8)arguments[0], arguments[3], previous->exit_state);
	copy_name(raw->next_comm, next->comm);
	raw->next_pid = next_tid;
	raw->next_prio = next->prio;
	describe_task(&slot->hit, previous, WISP_SITE_TRACEPOINT, false);
	slot->hit.record = 0;
	emit_about(arguments, shared, slot, previous, directory(shared)->direct_at[DIRECT_SWITCH],
		   previous_tid, next_tid, abilities);
	release(slot);
	return 0;
}

static __always_inline int emit_wakeup(u64 *arguments, enum direct_site site, u32 abilities)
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
	slot->hit.record = 0;
	emit_about(arguments, shared, slot, current, directory(shared)->direct_at[site], tid, 0, abilities);
	release(slot);
	return 0;
}

#define sched_waking(arguments, abilities) emit_wakeup(arguments, DIRECT_WAKING, abilities)
#define sched_wakeup(arguments, abilities) emit_wakeup(arguments, DIRECT_WAKEUP, abilities)

PROGRAM("tp_btf/sched_switch", sched_switch, 0)
PROGRAM("tp_btf/sched_waking", sched_waking, 0)
PROGRAM("tp_btf/sched_wakeup", sched_wakeup, 0)

#endif
