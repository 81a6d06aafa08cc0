// SPDX-License-Identifier: MIT OR GPL-2.0
#include <linux/mm_types.h>
#include <linux/nospec.h>
#include <asm/syscall.h>
#include <asm/unistd.h>

#include "kmod/compat.h"
#include "kmod/direct.h"
#include "kmod/emit.h"
#include "kmod/syscall.h"

#define NUMBERS (2 * WISP_SYSCALLS)
#define RETRY_SLOTS 1024

/* RCU. A call that nobody wants costs one look here. */
static struct wisp_site *entries[NUMBERS] __read_mostly;
static struct wisp_site *late_entries[NUMBERS] __read_mostly;
static struct wisp_site *exits[NUMBERS] __read_mostly;

/* Threads whose call in progress had a fault. One that loses its slot goes without a retry. */
static struct retry {
	pid_t tid;
} __aligned(WISP_CACHE_LINE) retries[RETRY_SLOTS];

static_assert(sizeof(struct retry) == WISP_CACHE_LINE,
	      "every exit reads its thread's slot, so no other thread may write beside it");

static pid_t *retry_slot(void)
{
	return &retries[(u32)current->pid % RETRY_SLOTS].tid;
}

void wisp_syscall_retry_at_exit(void)
{
	WRITE_ONCE(*retry_slot(), current->pid);
}

static __always_inline unsigned long slot_of(unsigned long number)
{
	if (unlikely(number >= WISP_SYSCALLS))
		number = WISP_SYSCALLS - 1;
	number = array_index_nospec(number, WISP_SYSCALLS);
	return unlikely(wisp_in_32_bit_call()) ? WISP_SYSCALLS + number : number;
}

static __always_inline struct wisp_raw_syscall *begin(struct wisp_nest **nest, long number)
{
	struct wisp_raw_syscall *raw;

	*nest = wisp_nest_enter_first();
	raw = (void *)(*nest)->raw;
	raw->number = number;
	return raw;
}

static __always_inline void emit_entry(const struct wisp_site *site, struct pt_regs *regs,
				       long number)
{
	const struct wisp_binding *quick = READ_ONCE(site->quick);
	struct wisp_nest *nest;
	struct wisp_raw_syscall *raw = begin(&nest, number);

	syscall_get_arguments(current, regs, (unsigned long *)raw->arguments);
	if (likely(quick && (quick->needs.varies ? wisp_emit_with_paths(quick, nest, nest->raw) :
						   wisp_emit_quickly(quick, nest, nest->raw))))
		wisp_nest_leave(nest);
	else
		wisp_emit_fully(site, nest, nest->raw, sizeof(*raw));
}

static __always_inline void emit_exit(struct pt_regs *regs, long result)
{
	long number = syscall_get_nr(current, regs);
	const struct wisp_site *site = READ_ONCE(exits[slot_of(number)]);
	const struct wisp_binding *quick;
	struct wisp_raw_syscall *raw;
	struct wisp_nest *nest;

	if (!site)
		return;
	raw = begin(&nest, number);
	raw->result = result;
	quick = READ_ONCE(site->quick);
	if (likely(quick && wisp_emit_quickly(quick, nest, nest->raw))) {
		wisp_nest_leave(nest);
		return;
	}
	/* Only to follow them, which takes more than moves. */
	syscall_get_arguments(current, regs, (unsigned long *)raw->arguments);
	wisp_emit_fully(site, nest, nest->raw, sizeof(*raw));
}

static void on_entry(void *unused, struct pt_regs *regs, long number)
{
	const struct wisp_site *site;

	wisp_syscall_probe_begin();
	site = READ_ONCE(entries[slot_of(number)]);
	if (site)
		emit_entry(site, regs, number);
	wisp_syscall_probe_end();
}

/* The caller's memory is gone, but the new stack has the arguments, and the path above them all. */
static void emit_done_exec(const struct wisp_site *site, long number)
{
	struct wisp_nest *nest;
	struct wisp_raw_syscall *raw = begin(&nest, number);

	memset(raw->arguments, 0, sizeof(raw->arguments));
	raw->arguments[0] = current->mm->env_end;
	raw->arguments[1] = current->mm->start_stack + sizeof(long);
	wisp_emit(site, nest, raw, sizeof(*raw));
}

/* For a call whose entry had a fault. */
static noinline void retry_and_exit(struct pt_regs *regs, long result)
{
	long number = syscall_get_nr(current, regs);
	const struct wisp_site *late = READ_ONCE(late_entries[slot_of(number)]);

	WRITE_ONCE(*retry_slot(), 0);
	if (late && !result && late->place.number == __NR_execve)
		emit_done_exec(late, number);
	else if (late)
		emit_entry(late, regs, number);
	emit_exit(regs, result);
}

static void on_exit(void *unused, struct pt_regs *regs, long result)
{
	wisp_syscall_probe_begin();
	if (unlikely(READ_ONCE(*retry_slot()) == current->pid))
		retry_and_exit(regs, result);
	else
		emit_exit(regs, result);
	wisp_syscall_probe_end();
}

struct hook {
	const char *tracepoint;
	void *probe;
	unsigned int users;
};

static struct hook entry_hook = { "sys_enter", on_entry }, exit_hook = { "sys_exit", on_exit };

static const struct {
	struct wisp_site **sites;
	struct hook *hook;
} kinds[WISP_SITE_KINDS] = {
	[WISP_SITE_SYSCALL_ENTRY] = { entries, &entry_hook },
	[WISP_SITE_SYSCALL_LATE] = { late_entries, &exit_hook },
	[WISP_SITE_SYSCALL_EXIT] = { exits, &exit_hook },
};

static int syscall_open(struct wisp_site *site)
{
	site->raw_size = sizeof(struct wisp_raw_syscall);
	return site->place.number < NUMBERS && !site->place.name[0] ? 0 : -EINVAL;
}

static int syscall_turn_on(struct wisp_site *site)
{
	struct hook *hook = kinds[site->place.kind].hook;

	if (!hook->users) {
		struct tracepoint *tracepoint = wisp_tracepoint_find(hook->tracepoint);
		int error = tracepoint ? tracepoint_probe_register(tracepoint, hook->probe, NULL) :
					 -EOPNOTSUPP;

		if (error)
			return error;
	}
	hook->users++;
	smp_store_release(&kinds[site->place.kind].sites[site->place.number], site);
	return 0;
}

static void syscall_turn_off(struct wisp_site *site)
{
	struct hook *hook = kinds[site->place.kind].hook;

	WRITE_ONCE(kinds[site->place.kind].sites[site->place.number], NULL);
	if (!--hook->users)
		tracepoint_probe_unregister(wisp_tracepoint_find(hook->tracepoint), hook->probe,
					    NULL);
}

const struct wisp_site_type wisp_syscall_type = {
	.size = sizeof(struct wisp_site),
	.open = syscall_open,
	.turn_on = syscall_turn_on,
	.turn_off = syscall_turn_off,
};
