/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * From a raw record to a ring, as in kmod/emit.c. Most sites have one binding that only moves
 * fields, and its path has no call but those for the task and the time.
 *
 * The verifier allows calls eight deep. A tracker that reads a user id takes all eight.
 */
#ifndef WISP_BPF_EVENTS_EMIT_H
#define WISP_BPF_EVENTS_EMIT_H

#define FILTER_HOST struct event_hit

#include "bpf/events/count.h"
#include "bpf/filter.h"

static __always_inline const void *filter_code(u64 offset)
{
	const struct events_shared *shared = shared_state();

	return shared ? image_at(shared, offset) : NULL;
}

static __always_inline u8 filter_scratch_byte(struct event_hit *hit, u64 offset)
{
	return hit->output[at_most(offset, WISP_OUTPUT_MAX)];
}

/* Moves `cursor[0]` past one of the output's strings for each in `cursor[1]`. */
static long skip_strings(u32 turn, struct event_hit **hit)
{
	u64 *cursor = (*hit)->cursor;

	if (!cursor[1] || cursor[0] >= (*hit)->used)
		return 1;
	cursor[1] -= !filter_scratch_byte(*hit, cursor[0]++);
	return 0;
}

/* As load_operand() in core/recipe.c. */
static __always_inline u8 filter_load(struct event_hit *hit, u32 number, struct wisp_value *value)
{
	const struct image_binding *binding = filter_code(hit->binding_at);
	const struct image_operand *operand =
		binding ? filter_code(binding->operands_at + number * sizeof(*operand)) : NULL;
	u64 start, at, end;

	if (!operand)
		return WISP_KIND_NONE;
	start = hit->used = hit->operand_at;
	if (!run_all_steps(hit, operand->steps_at))
		return WISP_KIND_NONE;
	at = start + operand->counted * sizeof(u32);
	end = hit->used;
	if (!operand->size) {
		hit->operand_at ^= WISP_SECOND_TEXT;
		hit->cursor[0] = at;
		hit->cursor[1] = operand->index;
		if (operand->index)
			repeat(skip_strings, hit);
		value->integer = hit->cursor[0];
		value->limit = end - hit->cursor[0];
		return hit->cursor[0] < end ? WISP_KIND_TEXT : WISP_KIND_NONE;
	}
	at += (u64)operand->index * operand->size;
	if (at + operand->size > end)
		return WISP_KIND_NONE;
	value->integer = wisp_extend(*(u64 *)(hit->output + at_most(at, WISP_OUTPUT_MAX)),
				     operand->size, operand->is_signed);
	return wisp_integer_kind(value->integer, operand->is_signed);
}

static __always_inline bool passes(struct event_hit *hit, u32 binding_at,
				   const struct image_binding *binding)
{
	hit->binding_at = binding_at;
	hit->operand_at = 0;
	hit->fetch.faults = 0;
	return filter_run(hit, binding->filter_at) == FILTER_PASSES;
}

/* The idle threads share the id 0 and root's credentials, and no tracker matches them. */
__noinline int is_tracked(struct event_hit *hit, u64 tid)
{
	struct events_shared *shared = shared_state();
	u32 tracker_at;
	bool verdict;

	if (!hit || !shared || !tid || tid >= WISP_TIDS_MAX)
		return false;
	find_thread(hit, tid);
	hit->subject = hit->cursor[0];
	if (!hit->subject)
		return has_thread(shared->tracked, tid);
	tracker_at = directory(shared)->tracker_at;
	verdict = !tracker_at || passes(hit, tracker_at, image_at(shared, tracker_at));
	hit->subject = 0;
	set_thread(shared->tracked, tid, verdict);
	return verdict;
}

/* No subject is skipped, so that the verdict on each is there when it is reaped. */
static __always_inline bool concerns_tracked(struct event_hit *hit, struct task_struct *current,
					     u32 first, u32 second)
{
	u32 tid = hit->facts.tid;

	if (is_tracked(hit, first) | is_tracked(hit, second))
		return true;
	return tid != first && tid != second && !interrupt_level(current) && is_tracked(hit, tid);
}

/* For an event that happens in the task. With @launches, it counts before the command's exec. */
static __always_inline bool follows_task(const struct events_shared *shared,
					 struct task_struct *current, bool launches)
{
	u32 tid = current->pid;

	if (!(shared->gate & GATE_FOLLOWING))
		return true;
	return has_thread(shared->followed, tid) &&
	       (likely(tid != shared->launcher) || launches ||
		current->self_exec_id != shared->launcher_execs);
}

/* For an event about these threads, whichever task it happens in. */
static __always_inline bool follows_subjects(const struct events_shared *shared,
					     struct task_struct *current, u32 first, u32 second)
{
	return !(shared->gate & GATE_FOLLOWING) || has_thread(shared->followed, first) ||
	       has_thread(shared->followed, second) ||
	       (has_thread(shared->followed, current->pid) && !interrupt_level(current));
}

/* For an event that is nobody's. The daemon's own would cause more of them. */
static __always_inline bool follows_machine(const struct events_shared *shared,
					    struct task_struct *current)
{
	return !(shared->gate & GATE_FOLLOWING) || current->tgid != shared->owner ||
	       interrupt_level(current);
}

/* perf counts what its ring has no room for. */
static __always_inline void record_sample(void *context, struct event_hit *hit, u32 id)
{
	long error;

	hit->sample_id = id;
	hit->sample_size = hit->used;
	error = bpf_perf_event_output(context, &samples, BPF_F_CURRENT_CPU, &hit->sample_id,
				      2 * sizeof(u32) + at_most(hit->used, WISP_OUTPUT_MAX));
	if (error && error != -ENOSPC)
		count_missed();
}

static __always_inline void record_slow(void *context, struct event_hit *hit,
					const struct image_binding *binding, u32 abilities)
{
	hit->used = 0;
	hit->fetch.faults = 0;
	if (!run_steps(hit, binding->steps_at, abilities))
		count_lost(hit->number);
	else if (abilities == FULL && settings.sampled)
		record_sample(context, hit, binding->id);
	else
		record_output(hit->number, binding->id);
	hit->faulted = hit->fetch.faults;
}

/* They stay the same for as long as one thread has the CPU. */
__noinline int add_inner_ids(struct event_hit *hit, u64 task)
{
	if (!hit)
		return 0;
	find_inner_ids(hit, task);
	hit->facts.inner = hit->found;
	hit->inner_task = task;
	hit->inner_thread = hit->facts.tid;
	return 0;
}

static __always_inline void add_facts(struct event_hit *hit, struct task_struct *current, u32 flags)
{
	if (!(flags & BINDING_FACTS))
		return;
	if (flags & BINDING_CGROUP)
		hit->facts.cgroup = current->cgroups->dfl_cgrp->kn->id;
	if (flags & BINDING_INTERRUPT)
		hit->facts.interrupt = interrupt_level(current);
	if (flags & BINDING_INNER_IDS &&
	    (hit->inner_task != (u64)current || hit->inner_thread != hit->facts.tid))
		add_inner_ids(hit, bpf_get_current_task());
}

static __always_inline void take_stack(void *context, struct event_hit *hit)
{
	long size = bpf_get_stack(context, hit->frames, sizeof(hit->frames), 0);

	hit->frame_count = (u64)max(size, 0) / sizeof(u64);
}

static __always_inline void describe_task(struct event_hit *hit, struct task_struct *current,
					  u32 kind, u32 interruptible)
{
	*(u64 *)&hit->facts.pid = (u32)current->tgid | (u64)current->pid << 32;
	copy_name(hit->facts.procname, current->comm);
	hit->kind = kind;
	hit->interruptible = interruptible;
}

/* Returns where the site's next binding is. */
__noinline int count_binding(u32 number, u32 binding_at)
{
	struct events_slot *slot = array_item(slots, number);
	const struct events_shared *shared = shared_state();
	const struct image_binding *binding;
	u32 verdict;

	if (!slot || !shared)
		return 0;
	binding = image_at(shared, binding_at);
	verdict = screen_run(image_at(shared, binding->screen_at), binding->first_test,
			     slot->hit.raw);
	if (verdict == SCREEN_PASSES ||
	    (verdict == SCREEN_UNDECIDED && passes(&slot->hit, binding_at, binding)))
		count(shared, slot, binding, binding_at);
	return binding->next_at;
}

/*
 * The slot has the raw record, and describe_task() has run. What needs the program's @context
 * cannot be in a global function.
 */
static __always_inline void emit(void *context, const struct events_shared *shared,
				 struct events_slot *slot, struct task_struct *current,
				 u32 binding_at, u32 abilities)
{
	const struct image_binding *binding = image_at(shared, binding_at);
	struct event_hit *hit = &slot->hit;
	u32 verdict;

	if (!binding_at || !(shared->gate & GATE_OPEN))
		return;
	add_facts(hit, current, binding->flags);
	if (abilities & COUNTS) {
		for (u32 i = 0; i < EVENTS_CHAIN_MAX && binding_at; i++)
			binding_at = count_binding(hit->number, binding_at);
		return;
	}
	verdict = screen_run(image_at(shared, binding->screen_at), binding->first_test, hit->raw);
	if (verdict == SCREEN_REFUSES)
		return;
	if (abilities != FULL && unlikely(binding->flags & BINDING_FULL)) {
		count_missed(); /* the program was upgraded while this hit was preempted */
		return;
	}
	if (abilities == FULL && binding->flags & BINDING_STACK)
		take_stack(context, hit);
	if (abilities == FULL && verdict == SCREEN_UNDECIDED && !passes(hit, binding_at, binding)) {
		hit->faulted = hit->fetch.faults; /* it may accept what it could not read now */
		return;
	}
	if (settings.sampled || !(binding->flags & BINDING_FAST) ||
	    unlikely(!record_fast(shared, slot, binding)))
		record_slow(context, hit, binding, abilities);
}

/* The same, for an event about these threads. One without subjects has 0 for both. */
static __always_inline void emit_about(void *context, const struct events_shared *shared,
				       struct events_slot *slot, struct task_struct *current,
				       u32 binding_at, u32 first, u32 second, u32 abilities)
{
	const struct image_binding *binding = image_at(shared, binding_at);

	if (!(abilities & DOES_ALL) || !directory(shared)->tracker_at || !binding->subjects[0] ||
	    concerns_tracked(&slot->hit, current, first, second))
		emit(context, shared, slot, current, binding_at, abilities);
}

#endif
