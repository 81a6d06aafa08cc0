/* SPDX-License-Identifier: MIT */
/* The library's share of the address space, in a program that has a limit on it. */
#ifndef WISP_UST_SPACE_H
#define WISP_UST_SPACE_H

#include "core/port.h"

/* In bytes. It is huge if there is no limit. */
u64 space_share(void);

/* Takes room for rings from the share, for good. False if there is not so much. */
bool space_take(u64 size);

/* How much of a registry's heap to map. */
u32 space_for_descriptions(void);

#endif
