/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Counting a hit in place of recording it; see core/tally.h. */
#ifndef WISP_KMOD_COUNT_H
#define WISP_KMOD_COUNT_H

#include "kmod/emit.h"

/* Returns false if the hit, or a start that it has displaced, is lost. */
bool wisp_count(const struct wisp_binding *binding, struct wisp_scratch *scratch,
		struct wisp_fetch *fetch);

#endif
