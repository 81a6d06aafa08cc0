/* SPDX-License-Identifier: MIT */
/*
 * Functions that the running kernel has no symbol for, because the compiler inlined every call.
 * The kernel keeps no list of them, so only its headers and its debug information can tell.
 */
#ifndef WISP_CONSUMERD_SOURCE_KERNEL_INLINED_H
#define WISP_CONSUMERD_SOURCE_KERNEL_INLINED_H

/* The path of a file that shows @name to be one, or NULL. It can take seconds. Free the path. */
char *inlined_evidence(const char *name);

#endif
