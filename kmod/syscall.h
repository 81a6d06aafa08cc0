/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* System calls: two tracepoints, from which a table leads to a site for each number. */
#ifndef WISP_KMOD_SYSCALL_H
#define WISP_KMOD_SYSCALL_H

#include "kmod/binding.h"

/* Has the entry of a call note what a binding of its exit will need. Under wisp_lock. */
void wisp_syscall_prepare_exit(const struct wisp_binding *binding);

/* A probe may not take a page fault. But the call at @site will, so its exit can read the page. */
void wisp_syscall_retry_at_exit(const struct wisp_site *site, const void *raw);

#endif
