/* SPDX-License-Identifier: MIT */
/* Seccomp filters that were there before the library was. */
#ifndef WISP_UST_INHERITED_H
#define WISP_UST_INHERITED_H

/* Forbids the calls that they might kill for. Comes before the library's other system calls. */
void inherited_filters_learn(void);

#endif
