/* SPDX-License-Identifier: MIT */
/* Finds out which system calls are safe under seccomp filters that were inherited through exec. */
#ifndef WISP_UST_INHERITED_H
#define WISP_UST_INHERITED_H

#include <linux/filter.h>

/* Writes what @filter forbids in WISP_SECCOMP, for the programs that this one may start. */
void inherited_filters_announce(const struct sock_fprog *filter);
/* Forbids what that variable names. Call it before the library's first system call. */
void inherited_filters_recall(void);

/* Forbids the other calls that the filters might kill for. It may fork. */
void inherited_filters_learn(void);

#endif
