/* SPDX-License-Identifier: MIT */
/*
 * The library stands in for the functions of libc after which what it knows would be wrong: those
 * that install a filter, share a thread's memory, lock memory, or change a context.
 */
#ifndef WISP_UST_STAND_IN_H
#define WISP_UST_STAND_IN_H

#include "core/port.h"

/*
 * Where libc comes before the library, as after dlopen, points libc's symbols at the stand-ins.
 * Says whether all are in place, which in a static program they are not.
 */
bool stand_ins_take_place(void);

/* Another library's stand-in for @name, between this one's and libc's; or NULL. */
void *stand_in_behind(const char *name);

#endif
