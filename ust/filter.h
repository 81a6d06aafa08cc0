/* SPDX-License-Identifier: MIT */
/* Runs a bound filter over a probe's arguments and the thread's contexts. */
#ifndef WISP_UST_FILTER_H
#define WISP_UST_FILTER_H

#include "ust/route.h"

bool filter_passes(const struct binding *binding, const u8 *arguments, u32 generation,
		   const void *caller);

#endif
