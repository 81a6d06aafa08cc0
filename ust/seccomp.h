/* SPDX-License-Identifier: MIT */
/*
 * Which system calls the library may make. A seccomp filter can kill the process for a call, so the
 * library asks here first, and does without what is forbidden.
 *
 * When the program installs a filter, the library keeps a copy and runs it before each call of its
 * own. It cannot know which threads inherit a filter, so it applies each to all of them. A filter
 * that was inherited through exec cannot be read; see ust/inherited.c.
 */
#ifndef WISP_UST_SECCOMP_H
#define WISP_UST_SECCOMP_H

#include <linux/filter.h>

#include "ust/arch.h"

struct syscall {
	long number;
	long arguments[6];
};

/* Each call that recording needs, with its real flags but with arguments that make it a no-op. */
extern const struct syscall needed_calls[] HIDDEN;
extern const u32 needed_call_count HIDDEN;

bool seccomp_allows(const struct syscall *call);
bool seccomp_filter_allows(const struct sock_fprog *filter, const struct syscall *call);
/* Asks @filter or, if that is NULL, all that the library obeys now. */
bool seccomp_allows_all_needed(const struct sock_fprog *filter);

/* Makes the call unchecked. */
static inline long call_kernel(const struct syscall *call)
{
	const long *with = call->arguments;

	return arch_system_call(call->number, with[0], with[1], with[2], with[3], with[4], with[5]);
}

/* Makes the call, or gives -EPERM. */
long seccomp_call(const struct syscall *call);

void seccomp_forbid(long number);
/* Forbids each call but these. */
void seccomp_allow_only(const struct syscall *calls, size_t count);

/* Obeys @filter from now on. If the kernel then refuses it, pass the result to the second. */
struct filter_copy *seccomp_obey(const struct sock_fprog *filter);
void seccomp_take_back(struct filter_copy *copy);

/* Waits for the calls that other threads had already been allowed when a filter was added. */
void seccomp_wait_for_calls(void);
void seccomp_forget_calls(void); /* in the child of a fork */

#endif
