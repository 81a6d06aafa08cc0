/* SPDX-License-Identifier: MIT */
/*
 * The library wraps the libc functions that would invalidate what it knows: those that install a
 * seccomp filter, share a thread's memory, lock memory, or change a context.
 */
#ifndef WISP_UST_INTERPOSE_H
#define WISP_UST_INTERPOSE_H

#include "core/port.h"

/*
 * Where libc comes before the library, as after dlopen, points libc's symbols at the wrappers.
 * Says whether all are in place, which in a static program they are not.
 */
bool interpose_all(void);

/* Another library's wrapper for @name, between this one's and libc's; or NULL. */
void *interpose_next_wrapper(const char *name);

#endif
