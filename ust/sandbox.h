/* SPDX-License-Identifier: MIT */
/*
 * Prepares for a seccomp filter that the program is about to install. If the filter forbids calls
 * that recording needs, the library first maps all the rings of the running sessions, and the
 * counters in which later sessions will find their events counted as lost.
 */
#ifndef WISP_UST_SANDBOX_H
#define WISP_UST_SANDBOX_H

#include "ust/seccomp.h"

/* What was changed, for the case that the kernel refuses. */
struct sandbox {
	struct filter_copy *filter;
	bool forbade_syscalls;
};

/* Call these just before the system call. @filter need not be a valid pointer. */
struct sandbox sandbox_expect_filter(const struct sock_fprog *filter, bool for_all_threads);
struct sandbox sandbox_expect_strict_mode(void);
void sandbox_cancel(struct sandbox sandbox);

/* For WISP_SANDBOXED=1: the library never enters the kernel again. */
void sandbox_forbid_all(void);

#endif
