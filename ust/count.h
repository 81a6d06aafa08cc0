/* SPDX-License-Identifier: MIT */
/*
 * Counting an event in place of recording it (core/tally.h). A hit whose key has a cell takes one
 * restartable sequence, and reads no clock. Any other writes a cell as it would write a record.
 */
#ifndef WISP_UST_COUNT_H
#define WISP_UST_COUNT_H

#include "core/cursor.h"
#include "ust/record.h"

/* Takes a published rule's tally from @rest, and binds it to the event. False if they do not fit.
 */
bool count_bind(struct cursor rest, struct wisp_description event, struct count_binding *binding);

/* For a route that `counts_alone`. Returns false, with nothing done, unless the cell is there. */
bool count_fast(const struct event_route *route, const u8 *arguments, u32 generation);

/* Uses @record for its own ends. Gives -ESTALE, with nothing done, if the rules have changed. */
int count_slow(const struct event_route *route, const struct route_target *target,
	       const u8 *arguments, struct staged_record *record, u32 generation,
	       const void *caller);

#endif
