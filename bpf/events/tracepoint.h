/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * Every other tracepoint. perf's probe makes the record, and one program serves them all.
 *
 * The kernel runs one such program at a time on a CPU. It drops a hit that interrupts one, or a
 * system call on a BPF map, and before Linux 6.7 it does not even count it. Programs at raw
 * tracepoints are not held to that rule, so each tracepoint also gets a witness, which sees the
 * kernel's guard and counts the hit. It cannot run a filter.
 */
#ifndef WISP_BPF_EVENTS_TRACEPOINT_H
#define WISP_BPF_EVENTS_TRACEPOINT_H

#include "bpf/events/emit.h"

/* For an attachment through perf. 0 if it is on its way out. */
static __always_inline u32 binding_for(const struct events_shared *shared, u64 cookie)
{
	const struct image_directory *sites = directory(shared);
	const struct image_binding *binding;
	u32 binding_at;

	if ((u32)cookie >= sites->cookie_count)
		return 0;
	binding_at = *(u32 *)image_at(shared, sites->cookies_at + (u32)cookie * sizeof(u32));
	binding = image_at(shared, binding_at);
	return binding_at && binding->cookie == cookie ? binding_at : 0;
}

static __always_inline u32 subject_at(const struct event_hit *hit, u64 offset)
{
	return offset ? *(u32 *)(hit->raw + offset % WISP_RAW_MAX) : 0;
}

static __always_inline void emit_record(void *record, const struct events_shared *shared,
					struct events_slot *slot, u32 binding_at, u32 abilities)
{
	const struct image_binding *binding = image_at(shared, binding_at);
	struct task_struct *current = bpf_get_current_task_btf();
	u32 first, second;

	if (binding->flags & BINDING_OWNERLESS ?
		    !follows_machine(shared, current) :
		    !binding->subjects[0] && !follows_task(shared, current, false))
		return;
	bpf_probe_read_kernel(slot->hit.raw, at_most(binding->input, WISP_RAW_MAX), record);
	first = subject_at(&slot->hit, binding->subjects[0]);
	second = subject_at(&slot->hit, binding->subjects[1]);
	if (binding->subjects[0] && !follows_subjects(shared, current, first, second))
		return;
	describe_task(&slot->hit, current, WISP_SITE_TRACEPOINT, WISP_FACT_UNKNOWN);
	slot->hit.record = (u64)record;
	slot->hit.is_direct = false;
	emit_about(record, shared, slot, current, binding_at, first, second, abilities);
}

static __always_inline int tracepoint(void *record, u32 abilities)
{
	const struct events_shared *shared = shared_state();
	u64 cookie = bpf_get_attach_cookie(record);
	struct events_slot *slot;
	u32 binding_at;

	if (!shared || !(slot = claim()))
		return KEEP_SAMPLE;
	binding_at = binding_for(shared, cookie);
	if (binding_at)
		emit_record(record, shared, slot, binding_at, abilities);
	release(slot);
	return KEEP_SAMPLE;
}

PROGRAM("tracepoint", tracepoint, READS_RECORD)

/* The daemon loads a copy for each tracepoint, so these two may call no function of their own. */
static __always_inline int witness(bool of_task)
{
	struct task_struct *current = bpf_get_current_task_btf();
	struct events_shared *shared = shared_state();

	if ((u32)this_cpu_word(current, settings.programs_active) && shared &&
	    (!of_task || follows_task(shared, current, false)))
		add_missed(shared, true);
	return 0;
}

SEC("raw_tracepoint")
int witness_of_task(void *arguments)
{
	return witness(true);
}

/* It cannot tell whom the event was about. */
SEC("raw_tracepoint")
int witness_of_any(void *arguments)
{
	return witness(false);
}

#endif
