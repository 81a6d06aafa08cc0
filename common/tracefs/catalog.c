// SPDX-License-Identifier: MIT
#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/suggest.h"
#include "common/base/units.h"
#include "common/tracefs/catalog.h"
#include "common/tracefs/syscall.h"
#include "common/tracefs/tracefs.h"
#include "common/tracefs/tracepoint.h"
#include "core/glob.h"

static void add_syscall(struct kernel_catalog *catalog, u32 slot)
{
	for (u32 kind = WISP_SITE_SYSCALL_ENTRY; kind <= WISP_SITE_SYSCALL_EXIT; kind++)
		*vector_add(&catalog->entries) = (struct catalog_entry){
			syscall_event_name(slot, kind),
			string_printf("syscalls:sys_%s_%s",
				      kind == WISP_SITE_SYSCALL_EXIT ? "exit" : "enter",
				      syscall_kernel_name(slot)),
			kind,
			slot,
		};
}

int catalog_load(struct kernel_catalog *catalog)
{
	autotext struct text list = {};
	char *rest, *name;
	int error;

	*catalog = (struct kernel_catalog){ .tracefs = tracefs_open() };
	if (catalog->tracefs < 0)
		return catalog->tracefs;
	error = file_read(catalog->tracefs, "available_events", 64 * MIB, &list);
	if (error)
		return fail(error, "kernel events need privileges (%s): run as root", failure());
	for (rest = list.bytes; (name = strsep(&rest, "\n"));)
		if (strchr(name, ':') && !string_after(name, "syscalls:"))
			*vector_add(&catalog->entries) =
				(struct catalog_entry){ tracepoint_recorded_name(name),
							string_copy(name), WISP_SITE_TRACEPOINT };
	for (u32 slot = 0; slot < 2 * WISP_SYSCALLS; slot++)
		if (syscall_manual_name(slot))
			add_syscall(catalog, slot);
	return 0;
}

void catalog_free(struct kernel_catalog *catalog)
{
	vector_for_each(entry, &catalog->entries) {
		free(entry->name);
		free(entry->kernel_name);
	}
	free(catalog->entries.items);
	cleanup_close(&catalog->tracefs);
	*catalog = (struct kernel_catalog){ .tracefs = -1 };
}

bool catalog_selects(const struct catalog_entry *entry, const char *pattern, bool syscalls)
{
	if (entry->kind == WISP_SITE_TRACEPOINT)
		return !syscalls &&
		       (wisp_glob(pattern, entry->name) || wisp_glob(pattern, entry->kernel_name) ||
			wisp_glob(pattern, strchr(entry->kernel_name, ':') + 1));
	if (syscalls)
		return wisp_glob(pattern, syscall_manual_name(entry->slot)) ||
		       wisp_glob(pattern, syscall_kernel_name(entry->slot));
	return (string_after(pattern, "syscall") || string_after(pattern, "compat_syscall")) &&
	       (wisp_glob(pattern, entry->name) || wisp_glob(pattern, entry->kernel_name));
}

int catalog_check(const struct kernel_catalog *catalog, const char *pattern, bool syscalls)
{
	struct suggestion suggestion = { .typed = pattern };

	vector_for_each(entry, &catalog->entries)
		if (catalog_selects(entry, pattern, syscalls))
			return 0;
	vector_for_each(entry, &catalog->entries) {
		if (!syscalls)
			suggest(&suggestion,
				strchr(pattern, ':') ? entry->kernel_name : entry->name);
		else if (entry->kind == WISP_SITE_SYSCALL_ENTRY)
			suggest(&suggestion, syscall_manual_name(entry->slot));
	}
	return fail(-ENOENT, "'%s' matches no %s%s; 'wisp list -k%s' shows them", pattern,
		    syscalls ? "system call" : "kernel event", suggestion.hint,
		    syscalls ? " --syscall" : "");
}

int catalog_describe(const struct kernel_catalog *catalog, const struct catalog_entry *entry,
		     bool peek, struct kernel_event *event)
{
	if (entry->kind == WISP_SITE_TRACEPOINT)
		return tracepoint_describe(catalog->tracefs, entry->kernel_name, event);
	return syscall_describe(catalog->tracefs, entry->slot, entry->kind, peek, event);
}
