/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* System calls, from the arguments of the two raw tracepoints, as in kmod/syscall.c. */
#ifndef WISP_BPF_EVENTS_SYSCALL_H
#define WISP_BPF_EVENTS_SYSCALL_H

#include "bpf/events/emit.h"
#include "core/syscall.h"

#define TS_COMPAT 2	    /* x86, until after the exit's tracepoint */
#define TIF_32BIT (1 << 22) /* arm64 */
#define ARGUMENTS 6
#define BINDING(call, kind) (call)->bindings_at[WISP_SITE_SYSCALL_##kind - WISP_SITE_SYSCALL_ENTRY]

static __always_inline u64 call_index(u64 number)
{
	return at_most(number, WISP_SYSCALLS - 1);
}

static __always_inline u64 slot_of(struct task_struct *current, u64 number)
{
#ifdef __x86_64__
	return call_index(number) +
	       (current->thread_info.status & TS_COMPAT) * (WISP_SYSCALLS / TS_COMPAT);
#else
	return call_index(number) + (current->thread_info.flags & TIF_32BIT ? WISP_SYSCALLS : 0);
#endif
}

static __always_inline const struct image_call *call_at(const struct events_shared *shared,
							u64 slot)
{
	return &directory(shared)->calls[slot % (2 * WISP_SYSCALLS)];
}

static __always_inline long number_at_exit(const struct pt_regs *regs)
{
#ifdef __x86_64__
	return (int)regs->orig_ax;
#else
	return regs->syscallno;
#endif
}

#define SET_ARGUMENTS(to, type, a, b, c, d, e, f)                                            \
	((to)[0] = (type)(a), (to)[1] = (type)(b), (to)[2] = (type)(c), (to)[3] = (type)(d), \
	 (to)[4] = (type)(e), (to)[5] = (type)(f))

static __always_inline void take_arguments(volatile u64 *to, const struct pt_regs *regs, u64 slot)
{
#ifdef __x86_64__
	if (likely(slot < WISP_SYSCALLS))
		SET_ARGUMENTS(to, u64, regs->di, regs->si, regs->dx, regs->r10, regs->r8, regs->r9);
	else
		SET_ARGUMENTS(to, u32, regs->bx, regs->cx, regs->dx, regs->si, regs->di, regs->bp);
#else
	SET_ARGUMENTS(to, u64, regs->orig_x0, regs->regs[1], regs->regs[2], regs->regs[3],
		      regs->regs[4], regs->regs[5]);
	for (u32 i = 0; slot >= WISP_SYSCALLS && i < ARGUMENTS; i++)
		to[i] = (u32)to[i];
#endif
}

static __always_inline struct thread_key this_thread(const struct event_hit *hit)
{
	return (struct thread_key){ bpf_get_current_task(), hit->facts.pid };
}

/* The call will overwrite the size of its buffer for an address, with one that may be larger. */
__noinline int leave_note(struct event_hit *hit, u64 slot)
{
	struct events_shared *shared = shared_state();
	const struct wisp_raw_syscall *raw;
	struct thread_key thread;
	struct call_note note;
	u64 room;

	if (!hit || !shared)
		return 0;
	raw = (void *)hit->raw;
	thread = this_thread(hit);
	note = (struct call_note){ slot, shared->run, -1, hit->faulted,
				   bpf_get_current_task_btf()->self_exec_id };
	for (u32 i = 0; i < ARGUMENTS; i++)
		note.arguments[i] = raw->arguments[i];
	room = at_most(call_at(shared, slot)->room, ARGUMENTS - 1);
	if (room && !raw->arguments[room])
		return 0;
	if (room &&
	    bpf_probe_read_user(&note.room, sizeof(note.room), (void *)raw->arguments[room]))
		note.room = -1;
	if (!call_at(shared, slot)->renumbered)
		set_thread(shared->noted, hit->facts.tid, true);
	return bpf_map_update_elem(&notes, &thread, &note, BPF_ANY);
}

/* The result does not say whether the memory is new: an exec may only check, or fail halfway. */
static __always_inline void prepare_late_exec(struct event_hit *hit, const struct call_note *note)
{
	struct task_struct *current = bpf_get_current_task_btf();
	struct wisp_raw_syscall *raw = (void *)hit->raw;

	for (u32 i = 0; i < ARGUMENTS; i++)
		raw->arguments[i] = note->arguments[i];
	raw->pointer_size = note->slot < WISP_SYSCALLS ? sizeof(u64) : sizeof(u32);
	if (note->execs == current->self_exec_id)
		return;
	hit->faulted = !raw->result;
	wisp_point_at_new_stack(raw, note->slot, current->mm->start_stack, current->mm->env_end);
}

/* Returns the slot that the call had at its entry. Sets `faulted` if a late entry is due. */
__noinline int take_note(struct event_hit *hit, u32 slot)
{
	struct events_shared *shared = shared_state();
	struct wisp_raw_syscall *raw;
	const struct call_note *note;
	struct thread_key thread;

	if (!hit || !shared)
		return slot;
	raw = (void *)hit->raw;
	set_thread(shared->noted, hit->facts.tid, false);
	thread = this_thread(hit);
	note = bpf_map_lookup_elem(&notes, &thread);
	if (!note)
		return slot;
	if (note->run == shared->run &&
	    (note->slot == slot || (call_at(shared, note->slot)->renumbered &&
				    (wisp_is_exec(slot) || raw->number < 0)))) {
		slot = note->slot;
		raw->room = note->room;
		hit->faulted = note->faulted;
		if (note->faulted && wisp_is_exec(slot))
			prepare_late_exec(hit, note);
	}
	bpf_map_delete_elem(&notes, &thread);
	return slot;
}

static __always_inline int call_entry(u64 *arguments, u32 abilities)
{
	const struct events_shared *shared = shared_state();
	const struct pt_regs *regs = (void *)arguments[0];
	u64 number = arguments[1], call_slot;
	const struct image_call *call;
	struct wisp_raw_syscall *raw;
	struct task_struct *current;
	struct events_slot *slot;

	if (!shared || !(directory(shared)->call_flags[call_index(number)] & CALL_ENTRY))
		return 0;
	current = bpf_get_current_task_btf();
	call_slot = slot_of(current, number);
	if (!follows_task(shared, current, call_slot == __NR_execve) || !(slot = claim()))
		return 0;
	raw = (void *)slot->hit.raw;
	raw->number = number;
	take_arguments(raw->arguments, regs, call_slot);
	describe_task(&slot->hit, current, WISP_SITE_SYSCALL_ENTRY, true);
	slot->hit.faulted = false;
	call = call_at(shared, call_slot);
	emit(arguments, shared, slot, current, BINDING(call, ENTRY), abilities);
	if (unlikely(call->renumbered || call->room || (slot->hit.faulted && BINDING(call, LATE))))
		leave_note(&slot->hit, call_slot);
	release(slot);
	return 0;
}

PROGRAM("tp_btf/sys_enter", call_entry, READS_MEMORY)

static __always_inline int call_exit(u64 *arguments, u32 abilities)
{
	const struct events_shared *shared = shared_state();
	const struct pt_regs *regs = (void *)arguments[0];
	u64 number = number_at_exit(regs), call_slot, flags;
	struct wisp_raw_syscall *raw;
	struct task_struct *current;
	struct events_slot *slot;

	flags = shared ? directory(shared)->call_flags[call_index(number)] : 0;
	if (!(flags & CALL_EXIT))
		return 0;
	current = bpf_get_current_task_btf();
	call_slot = slot_of(current, number);
	if (!follows_task(shared, current, call_slot == __NR_execve) || !(slot = claim()))
		return 0;
	raw = (void *)slot->hit.raw;
	raw->number = number;
	raw->result = arguments[1];
	flags = directory(shared)->call_flags[call_index(number)]; /* now that it has a claim */
	describe_task(&slot->hit, current, WISP_SITE_SYSCALL_EXIT, true);
	if (flags & CALL_NOTED) {
		take_arguments(raw->arguments, regs, call_slot);
		raw->room = -1;
		slot->hit.faulted = false;
		if (flags & CALL_RENUMBERED || has_thread(shared->noted, slot->hit.facts.tid))
			call_slot = take_note(&slot->hit, call_slot);
		if (unlikely(slot->hit.faulted))
			emit(arguments, shared, slot, current,
			     BINDING(call_at(shared, call_slot), LATE), abilities);
	}
	emit(arguments, shared, slot, current, BINDING(call_at(shared, call_slot), EXIT),
	     abilities);
	release(slot);
	return 0;
}

PROGRAM("tp_btf/sys_exit", call_exit, READS_MEMORY)

#endif
