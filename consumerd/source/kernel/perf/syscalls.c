// SPDX-License-Identifier: MIT
/*
 * System calls come through the two tracepoints of raw_syscalls. Each evsel on one of those has a
 * filter in the kernel for the numbers that it takes.
 */
#include "common/base/error.h"
#include "common/tracefs/syscall.h"
#include "common/tracefs/tracefs.h"
#include "consumerd/source/kernel/perf/backend.h"

#define FILTERED_CALLS_MAX 32 /* past which the kernel's filter costs more than it saves */

static void unbind_call(struct perf_link *link, u32 kind, u32 slot, int id)
{
	for (size_t i = link->calls[kind][slot].count; i--;) {
		struct bound_recipe *binding = &link->calls[kind][slot].items[i];

		if (id < 0 || binding->recipe->id == id) {
			free(binding->recipe);
			vector_remove(&link->calls[kind][slot], binding);
		}
	}
	if (!link->calls[kind][slot].count)
		free(steal(link->calls[kind][slot].items));
}

void syscalls_bind(struct perf_link *link, u32 kind, u32 slot, struct bound_recipe binding)
{
	unbind_call(link, kind, slot, binding.recipe->id);
	*vector_add(&link->calls[kind][slot]) = binding;
}

void syscalls_unbind(struct perf_link *link, int id)
{
	for (u32 kind = WISP_SITE_SYSCALL_ENTRY; kind <= WISP_SITE_SYSCALL_EXIT; kind++)
		for (u32 slot = 0; slot < ARRAY_SIZE(link->calls[kind]); slot++)
			unbind_call(link, kind, slot, id);
}

static bool is_bound(const struct perf_link *link, u32 kind, u32 slot)
{
	return link->calls[kind][slot].count;
}

static bool is_wanted(const struct perf_link *link, u32 kind, u32 number)
{
	const u16 *lookalikes;

	for (u32 i = renumbered_lookalikes(number, &lookalikes); i--;)
		if (is_bound(link, WISP_SITE_SYSCALL_EXIT, lookalikes[i]))
			return true;
	return is_bound(link, kind, number) || is_bound(link, kind, WISP_SYSCALLS + number);
}

/* Chooses a new evsel's calls: those wanted and not @taken, or if they are many, all not @taken. */
static u32 choose_calls(const struct perf_link *link, u32 kind, const bool *taken, bool *passes)
{
	u32 count = 0, taken_count = 0;

	for (u32 number = 0; number < WISP_SYSCALLS; number++) {
		passes[number] = !taken[number] && is_wanted(link, kind, number);
		count += passes[number];
		taken_count += taken[number];
	}
	if (count <= max(taken_count, FILTERED_CALLS_MAX))
		return count;
	for (u32 number = 0; number < WISP_SYSCALLS; number++)
		passes[number] = !taken[number];
	return WISP_SYSCALLS - taken_count;
}

/* The kernel's filter names the calls that pass, or the others if they are fewer. NULL is all. */
static char *filter_of(const bool *passes, u32 count)
{
	bool named = count <= WISP_SYSCALLS / 2;
	const char *joint = named ? " || " : " && ";
	struct text filter = {};

	for (u32 number = 0; number < WISP_SYSCALLS; number++) {
		if (passes[number] != named)
			continue;
		text_printf(&filter, "%s", filter.length ? joint : "");
		if (number < SYSCALL_UNKNOWN)
			text_printf(&filter, "id %s %u", named ? "==" : "!=", number);
		else
			text_printf(&filter, named ? "id < 0 || id >= %u" : "id >= 0 && id < %u",
				    number);
	}
	return filter.bytes;
}

static int open_calls(struct perf_link *link, u32 kind, const bool *passes, u32 count)
{
	struct wisp_place place = { .kind = kind, .name = "system calls" };
	struct kernel_evsel *event;
	autoformat struct tracefs_format format = {};
	int error = format_read(link->tracefs,
				kind == WISP_SITE_SYSCALL_EXIT ? "raw_syscalls:sys_exit" :
								 "raw_syscalls:sys_enter",
				&format);

	if (error)
		return error;
	place.number = format.event->id;
	error = kernel_evsel_open(link, &place, link->target->pid, filter_of(passes, count),
				  &event);
	if (!error)
		memcpy(event->passes, passes, sizeof(event->passes));
	return error;
}

/* Replacing a running evsel would drop hits, so it stays while any of its calls is wanted. */
static bool stays(const struct perf_link *link, const struct kernel_evsel *event, const bool *ideal)
{
	if (!link->evlist.enabled)
		return !memcmp(event->passes, ideal, sizeof(event->passes));
	for (u32 number = 0; number < WISP_SYSCALLS; number++)
		if (event->passes[number] && is_wanted(link, event->place.kind, number))
			return true;
	return false;
}

/* A perf event's filter cannot change, so more calls take another evsel. */
static int settle(struct perf_link *link, u32 kind)
{
	bool taken[WISP_SYSCALLS] = {}, passes[WISP_SYSCALLS];
	u32 count;

	choose_calls(link, kind, taken, passes);
	for (size_t i = link->evsels.count; i--;) {
		struct kernel_evsel *event = link->evsels.items[i];

		if (event->place.kind != kind)
			continue;
		if (!stays(link, event, passes)) {
			kernel_evsel_close(event);
			continue;
		}
		for (u32 number = 0; number < WISP_SYSCALLS; number++)
			taken[number] |= event->passes[number];
	}
	count = choose_calls(link, kind, taken, passes);
	return count ? open_calls(link, kind, passes, count) : 0;
}

int syscalls_settle(struct perf_link *link)
{
	return settle(link, WISP_SITE_SYSCALL_ENTRY) ?: settle(link, WISP_SITE_SYSCALL_EXIT);
}
