// SPDX-License-Identifier: MIT OR GPL-2.0
#include <linux/uaccess.h>
#include <asm/syscall.h>

#include "core/syscall.h"
#include "kmod/compat.h"
#include "kmod/direct.h"
#include "kmod/emit.h"
#include "kmod/exec.h"
#include "kmod/syscall.h"

#define NUMBERS (2 * WISP_SYSCALLS)
#define ARGUMENTS 6

static_assert(!(WISP_SYSCALLS & (WISP_SYSCALLS - 1)));

/* RCU. A call that nobody wants costs one look here. */
static struct wisp_site *entries[NUMBERS] __read_mostly;
static struct wisp_site *late_entries[NUMBERS] __read_mostly;
static struct wisp_site *exits[NUMBERS] __read_mostly;

static const u16 renumbered[] = { WISP_EXEC_SLOTS, WISP_SIGRETURN_SLOTS };

/* What the entry of a thread's call in progress has to tell its exit. It is 0 for most. */
enum {
	NOTE_RENUMBERED = 1, /* plus the call's place in that list */
	NOTE_ROOM = 8,	     /* plus the size of the buffer for an address */
	NOTE_RETRY = 0x80,   /* beside either: the entry had a fault */
};

static_assert(NOTE_RENUMBERED + ARRAY_SIZE(renumbered) <= NOTE_ROOM &&
	      NOTE_ROOM + WISP_SOCKET_MAX < NOTE_RETRY);

/* By call: the note that it leaves; or NOTE_ROOM plus which argument points to the size. */
static u8 notes_wanted[NUMBERS] __read_mostly;

/* By thread. Every exit reads its own, so threads with nearby ids are on different lines. */
static u8 notes[WISP_TIDS_MAX / WISP_CACHE_LINE][WISP_CACHE_LINE] __aligned(WISP_CACHE_LINE);

static __always_inline u8 *note_of(u32 tid)
{
	return &notes[tid % ARRAY_SIZE(notes)][tid / ARRAY_SIZE(notes)];
}

void wisp_syscall_retry_at_exit(const struct wisp_site *site, const void *raw)
{
	*note_of(current->pid) |= NOTE_RETRY;
	if (wisp_is_exec(site->place.number))
		wisp_exec_keep(site->place.number, raw);
}

static __always_inline unsigned long slot_of(unsigned long number)
{
	if (unlikely(number >= WISP_SYSCALLS))
		number = WISP_SYSCALLS - 1;
	/* A mask holds under speculation too, for less than array_index_nospec() costs. */
	OPTIMIZER_HIDE_VAR(number);
	number &= WISP_SYSCALLS - 1;
	if (unlikely(wisp_in_32_bit_call())) {
		number += WISP_SYSCALLS;
		barrier(); /* keeps this a branch, which the usual call does not pay for */
	}
	return number;
}

static __always_inline struct wisp_raw_syscall *begin(struct wisp_scratch **scratch, long number)
{
	struct wisp_raw_syscall *raw;

	*scratch = wisp_scratch_enter_first();
	raw = (void *)(*scratch)->raw;
	raw->number = number;
	return raw;
}

static __always_inline void emit_entry(const struct wisp_site *site, struct pt_regs *regs,
				       long number)
{
	const struct wisp_binding *fast = READ_ONCE(site->fast);
	struct wisp_scratch *scratch;
	struct wisp_raw_syscall *raw = begin(&scratch, number);

	syscall_get_arguments(current, regs, (unsigned long *)raw->arguments);
	if (likely(fast &&
		   (fast->needs.varies ? wisp_emit_with_paths(fast, scratch, scratch->raw) :
					 wisp_emit_fast(fast, scratch, scratch->raw, false))))
		wisp_scratch_leave(scratch);
	else
		wisp_emit_slow(site, scratch, scratch->raw, sizeof(*raw));
}

static __always_inline void emit_exit(const struct wisp_site *site, struct pt_regs *regs,
				      long number, long result, long room)
{
	const struct wisp_binding *fast;
	struct wisp_raw_syscall *raw;
	struct wisp_scratch *scratch;

	if (!site)
		return;
	raw = begin(&scratch, number);
	raw->result = result;
	fast = READ_ONCE(site->fast);
	if (likely(fast && wisp_emit_fast(fast, scratch, scratch->raw, false))) {
		wisp_scratch_leave(scratch);
		return;
	}
	/* Only the slow path dereferences them. */
	syscall_get_arguments(current, regs, (unsigned long *)raw->arguments);
	raw->room = room;
	wisp_emit_slow(site, scratch, scratch->raw, sizeof(*raw));
}

static noinline void leave_note(struct pt_regs *regs, u8 note)
{
	unsigned long arguments[ARGUMENTS], size_address;
	u32 size;

	if (note >= NOTE_ROOM) {
		syscall_get_arguments(current, regs, arguments);
		size_address = arguments[note - NOTE_ROOM];
		if (wisp_in_32_bit_call())
			size_address = (u32)size_address;
		if (!size_address ||
		    copy_from_user_nofault(&size, (void __user *)size_address, sizeof(size)))
			return;
		note = NOTE_ROOM + min_t(u32, size, WISP_SOCKET_MAX);
	}
	*note_of(current->pid) = note;
}

static void on_entry(void *unused, struct pt_regs *regs, long number)
{
	unsigned long slot = slot_of(number);
	u8 note = READ_ONCE(notes_wanted[slot]);
	const struct wisp_site *site;

	wisp_syscall_probe_begin();
	if (unlikely(note))
		leave_note(regs, note);
	site = READ_ONCE(entries[slot]);
	if (site)
		emit_entry(site, regs, number);
	wisp_syscall_probe_end();
}

/* A thread that execs takes its process's id. */
static void on_exec(void *unused, struct task_struct *task, pid_t old_tid,
		    struct linux_binprm *program)
{
	u8 note = *note_of(old_tid);

	*note_of(old_tid) = 0;
	*note_of(task->pid) = note;
}

static void emit_late_exec(const struct wisp_site *site, u32 slot, long result)
{
	struct wisp_scratch *scratch;
	struct wisp_raw_syscall *raw = begin(&scratch, slot % WISP_SYSCALLS);

	if (wisp_exec_take(slot, result, raw) && site)
		wisp_emit_slow(site, scratch, scratch->raw, sizeof(*raw));
	else
		wisp_scratch_leave(scratch);
}

static noinline void exit_with_note(struct pt_regs *regs, long result, u8 note)
{
	long number = syscall_get_nr(current, regs);
	unsigned long left_as = slot_of(number), slot = left_as;
	const struct wisp_site *late;
	u8 value = note & ~NOTE_RETRY;

	*note_of(current->pid) = 0;
	if (value && value < NOTE_ROOM) {
		slot = renumbered[value - NOTE_RENUMBERED];
		number = slot % WISP_SYSCALLS;
	}
	late = READ_ONCE(late_entries[slot]);
	if (note & NOTE_RETRY && wisp_is_exec(slot))
		emit_late_exec(late, slot, result);
	else if (note & NOTE_RETRY && late && slot == left_as) /* or its arguments are gone */
		emit_entry(late, regs, number);
	emit_exit(READ_ONCE(exits[slot]), regs, number, result,
		  value < NOTE_ROOM ? -1 : value - NOTE_ROOM);
}

static void on_exit(void *unused, struct pt_regs *regs, long result)
{
	long number = syscall_get_nr(current, regs);
	u8 note = *note_of(current->pid);

	wisp_syscall_probe_begin();
	if (unlikely(note))
		exit_with_note(regs, result, note);
	else
		emit_exit(READ_ONCE(exits[slot_of(number)]), regs, number, result, -1);
	wisp_syscall_probe_end();
}

/* An entry needs only the first of these. An exit needs all, for its note. */
static struct syscall_hook {
	const char *tracepoint;
	void *probe;
	unsigned int users;
} hooks[] = { { "sys_enter", on_entry },
	      { "sched_process_exec", on_exec },
	      { "sys_exit", on_exit } };

static struct wisp_site **const sites[WISP_SITE_KINDS] = {
	[WISP_SITE_SYSCALL_ENTRY] = entries,
	[WISP_SITE_SYSCALL_LATE] = late_entries,
	[WISP_SITE_SYSCALL_EXIT] = exits,
};

static unsigned int hooks_needed(const struct wisp_site *site)
{
	return site->place.kind == WISP_SITE_SYSCALL_ENTRY ? 1 : ARRAY_SIZE(hooks);
}

/* Any that are there were left by calls that ended unseen. */
static void reset_notes(void)
{
	memset(notes, 0, sizeof(notes));
	wisp_exec_forget_all();
	for (unsigned int i = 0; i < ARRAY_SIZE(renumbered); i++)
		WRITE_ONCE(notes_wanted[renumbered[i]], NOTE_RENUMBERED + i);
}

static void put_hooks(unsigned int count)
{
	for (struct syscall_hook *hook = hooks; hook < hooks + count; hook++)
		if (!--hook->users)
			tracepoint_probe_unregister(wisp_tracepoint_find(hook->tracepoint),
						    hook->probe, NULL);
}

static int register_hook(const struct syscall_hook *hook)
{
	struct tracepoint *tracepoint = wisp_tracepoint_find(hook->tracepoint);
	int error =
		tracepoint ? tracepoint_probe_register(tracepoint, hook->probe, NULL) : -EOPNOTSUPP;

	if (!error && hook->probe == on_exit)
		reset_notes();
	return error;
}

static int get_hooks(unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		int error = hooks[i].users ? 0 : register_hook(&hooks[i]);

		if (error) {
			put_hooks(i);
			return error;
		}
		hooks[i].users++;
	}
	return 0;
}

void wisp_syscall_prepare_exit(const struct wisp_binding *binding)
{
	const struct wisp_recipe *recipe = &binding->recipe;
	u8 *wanted = &notes_wanted[binding->site->place.number];

	for (const struct wisp_step *step = recipe->steps;
	     step < recipe->steps + recipe->step_count; step++) {
		size_t argument =
			(step->from - offsetof(struct wisp_raw_syscall, arguments)) / sizeof(u64);

		if (step->kind == WISP_STEP_READ_PEER && argument < ARGUMENTS && !*wanted)
			WRITE_ONCE(*wanted, NOTE_ROOM + argument);
	}
}

static int syscall_open(struct wisp_site *site)
{
	site->raw_size = sizeof(struct wisp_raw_syscall);
	return site->place.number < NUMBERS && !site->place.name[0] ? 0 : -EINVAL;
}

static int syscall_turn_on(struct wisp_site *site)
{
	int error = get_hooks(hooks_needed(site));

	if (error)
		return error;
	smp_store_release(&sites[site->place.kind][site->place.number], site);
	return 0;
}

static void syscall_turn_off(struct wisp_site *site)
{
	u8 *wanted = &notes_wanted[site->place.number];

	WRITE_ONCE(sites[site->place.kind][site->place.number], NULL);
	if (site->place.kind == WISP_SITE_SYSCALL_EXIT && *wanted >= NOTE_ROOM)
		WRITE_ONCE(*wanted, 0);
	put_hooks(hooks_needed(site));
}

const struct wisp_site_type wisp_syscall_type = {
	.size = sizeof(struct wisp_site),
	.open = syscall_open,
	.turn_on = syscall_turn_on,
	.turn_off = syscall_turn_off,
};
