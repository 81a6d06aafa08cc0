/* SPDX-License-Identifier: MIT */
/* Makes mlockall() work as it would without the library's mappings, which are large and sparse. */
#ifndef WISP_UST_LOCKED_H
#define WISP_UST_LOCKED_H

#include "core/port.h"

/* After MCL_CURRENT has succeeded. */
void locked_release_ours(void);

/* After it has failed with ENOMEM. Locks all that is the program's, if that is within the limit. */
bool locked_lock_theirs(bool on_fault);

#endif
