/* SPDX-License-Identifier: MIT */
/*
 * The last moment before a program gives up system calls. If recording needs any of them, the
 * library maps all that the running sessions can need, and what it takes to count for later ones.
 */
#ifndef WISP_UST_SANDBOX_H
#define WISP_UST_SANDBOX_H

#include "ust/seccomp.h"

/* What was changed, for the case that the kernel refuses. */
struct sandbox {
	struct filter_copy *filter;
	bool thread_sealed;
};

/* Each comes just before the system call that does it. @filter may point anywhere. */
struct sandbox sandbox_expect_filter(const struct sock_fprog *filter, bool for_all_threads);
struct sandbox sandbox_expect_strict_mode(void);
void sandbox_cancel(struct sandbox sandbox);

/* For WISP_SANDBOXED=1: the library never enters the kernel again. */
void sandbox_seal(void);

#endif
