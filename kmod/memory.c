// SPDX-License-Identifier: MIT OR GPL-2.0
/* What fetch steps read through pointers: memory, strings and stacks, never with a page fault. */
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/sched/task_stack.h>
#include <linux/stacktrace.h>
#include <linux/uaccess.h>

#include "core/code_set.h"
#include "kmod/compat.h"
#include "kmod/emit.h"
#include "kmod/memory.h"

#define IP_TEXT_MAX 46

static bool is_user(u64 address)
{
	return (s64)address >= 0;
}

/* An NMI may find the CPU between two address spaces. */
static bool has_user_memory(void)
{
	return current->mm && !in_nmi();
}

/*
 * Anybody can hand a system call a pointer into the kernel, and must not get to see
 * what is there.
 */
static bool may_read_kernel(const struct wisp_fetch *fetch)
{
	const struct wisp_hit *hit = fetch->host;

	return hit->binding->site->place.kind >= WISP_SITE_KPROBE;
}

bool wisp_host_read(struct wisp_fetch *fetch, void *to, u64 address, u32 size)
{
	if (!is_user(address))
		return may_read_kernel(fetch) &&
		       !copy_from_kernel_nofault(to, (void *)(unsigned long)address, size);
	return has_user_memory() && !copy_from_user_nofault(to, u64_to_user_ptr(address), size);
}

static noinline long read_bytes(struct wisp_fetch *fetch, char *to, u64 address, u32 length,
				u32 size)
{
	for (; length < size; length++) {
		char byte;

		if (!wisp_host_read(fetch, &byte, address + length, 1))
			return -EFAULT;
		to[length] = byte;
		if (!byte)
			break;
	}
	return length;
}

long wisp_host_read_string(struct wisp_fetch *fetch, char *to, u64 address, u32 size)
{
	bool ended = false;
	long length = 0;

	if (is_user(address) && has_user_memory()) {
		length = wisp_read_user_words(to, address, size, &ended);
		if (length < 0 || ended)
			return length;
	}
	return read_bytes(fetch, to, address, length, size);
}

void wisp_host_show_ip(char *to, const void *address, bool version6)
{
	snprintf(to, IP_TEXT_MAX, version6 ? "%pI6c" : "%pI4", address);
}

void wisp_host_note_code(struct wisp_fetch *fetch, u64 address)
{
	const struct wisp_hit *hit = fetch->host;

	wisp_code_add(hit->binding->channel->code, address);
}

/* By frame pointers. Only a chain that ends with a null one has reached the first function. */
static u32 save_user_stack(struct wisp_fetch *fetch, unsigned long *frames)
{
	struct pt_regs *regs = task_pt_regs(current);
	unsigned long at = frame_pointer(regs);
	u32 count = 0;

	if (!has_user_memory() || current->flags & (PF_KTHREAD | PF_IO_WORKER))
		return 0;
	frames[count++] = instruction_pointer(regs);
	while (at && count < WISP_STACK_MAX - 1) {
		struct {
			unsigned long next, caller;
		} frame;

		if (!is_user(at) || !wisp_host_read(fetch, &frame, at, sizeof(frame)))
			break;
		if (!frame.caller)
			return count;
		frames[count++] = wisp_user_code_address(frame.caller);
		if (!frame.next)
			return count;
		if (frame.next <= at)
			break;
		at = frame.next;
	}
	frames[count++] = WISP_FRAME_CUT;
	return count;
}

u32 wisp_host_stack(struct wisp_fetch *fetch, bool user, u8 *to)
{
	const struct wisp_hit *hit = fetch->host;
	unsigned long *frames = hit->scratch->frames;
	u32 count, first = 0;

	if (user) {
		count = save_user_stack(fetch, frames);
	} else {
		count = stack_trace_save(frames, WISP_STACK_MAX, 0);
		while (first < count && within_module_core(frames[first], THIS_MODULE))
			first++;
		for (u32 i = first; i < count; i++)
			wisp_host_note_code(fetch, frames[i]);
	}
	memcpy(to, frames + first, (count - first) * sizeof(*frames));
	return count - first;
}
