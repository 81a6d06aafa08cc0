/* SPDX-License-Identifier: MIT */
/*
 * Which system calls the library may make. A filter can kill for a call, so the library asks here
 * first, and goes without what is forbidden.
 *
 * A filter that the program installs is copied on its way to the kernel, and run for each call.
 * There is no telling which threads inherit it, so it counts for all. One that came through exec
 * cannot be read; ust/inherited.c finds which calls it leaves.
 */
#ifndef WISP_UST_SECCOMP_H
#define WISP_UST_SECCOMP_H

#include <linux/filter.h>

#include "core/port.h"

struct call {
	long number;
	long arguments[6];
};

/* Each call that recording needs, with the flags that it has there, but made to do nothing. */
extern const struct call needed_calls[] HIDDEN;
extern const u32 needed_call_count HIDDEN;

bool seccomp_allows(const struct call *call);
bool seccomp_allows_all_needed(void);
bool seccomp_filter_allows(const struct sock_fprog *filter, const struct call *call);
bool seccomp_filter_allows_all_needed(const struct sock_fprog *filter);

/* Makes the call, or gives -EPERM. */
long seccomp_call(const struct call *call);

void seccomp_forbid(long number);
/* Forbids each call but these. */
void seccomp_allow_only(const long *numbers, size_t count);
void seccomp_allow_only_needed(void);

/* Obeys @filter from now on. Returns what takes that back, should the kernel refuse the filter. */
struct filter_copy *seccomp_obey(const struct sock_fprog *filter);
void seccomp_take_back(struct filter_copy *copy);

/* Lets calls end that other threads began before the last change. */
void seccomp_wait_for_calls(void);
void seccomp_forget_calls(void); /* in the child of a fork */

#endif
