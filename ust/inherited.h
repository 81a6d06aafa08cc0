/* SPDX-License-Identifier: MIT */
/* Seccomp filters that were there before the library was. */
#ifndef WISP_UST_INHERITED_H
#define WISP_UST_INHERITED_H

#include <linux/filter.h>

/* Leaves word of what @filter forbids, for the programs that this one may start. */
void inherited_filters_announce(const struct sock_fprog *filter);
/* Forbids what such word names. It comes before the library's first system call. */
void inherited_filters_recall(void);

/* Forbids the other calls that the filters might kill for. It may fork. */
void inherited_filters_learn(void);

#endif
