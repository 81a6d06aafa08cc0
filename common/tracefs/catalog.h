/* SPDX-License-Identifier: MIT */
/* The names of every tracepoint and system call that the running kernel offers. */
#ifndef WISP_COMMON_TRACEFS_CATALOG_H
#define WISP_COMMON_TRACEFS_CATALOG_H

#include "common/tracefs/event.h"

struct catalog_entry {
	char *name;	   /* as it is recorded */
	char *kernel_name; /* SYSTEM:EVENT */
	enum wisp_site_kind kind;
	u32 slot; /* of a system call */
};

struct kernel_catalog {
	int tracefs;
	VECTOR(struct catalog_entry) entries;
};

/* Free @catalog whether or not this succeeds. */
int catalog_load(struct kernel_catalog *catalog);
void catalog_free(struct kernel_catalog *catalog);
#define autocatalog __attribute__((cleanup(catalog_free)))

/*
 * Whether @pattern selects the entry by any of its names. With @syscalls, it is matched against
 * bare names such as "openat". Without, it selects system calls only if it starts with "syscall"
 * or "compat_syscall".
 */
bool catalog_selects(const struct catalog_entry *entry, const char *pattern, bool syscalls);

/* Succeeds if @pattern selects something, and otherwise says what the user may have meant. */
int catalog_check(const struct kernel_catalog *catalog, const char *pattern, bool syscalls);

/* See syscall_describe() for @peek. Free @event whether or not this succeeds. */
int catalog_describe(const struct kernel_catalog *catalog, const struct catalog_entry *entry,
		     bool peek, struct kernel_event *event);

#endif
