/* SPDX-License-Identifier: MIT */
/* A helper's own system calls go through libwisp, which knows what seccomp filters would kill. */
#ifndef WISP_UST_WITH_OWN_CALL_H
#define WISP_UST_WITH_OWN_CALL_H

#include "ust/system.h"

/* As system_call6(). A helper calls it only for an event, and then libwisp is there. */
__attribute__((visibility("default"), weak)) long wisp_helper_call(long number, long a, long b,
								   long c, long d, long e, long f);

#define own_call(...) \
	(wisp_helper_call ? SYSTEM_CALL(wisp_helper_call, __VA_ARGS__, 0, 0, 0, 0, 0, 0) : -ENOSYS)

#endif
