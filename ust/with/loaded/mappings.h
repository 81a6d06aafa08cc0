/* SPDX-License-Identifier: MIT */
/*
 * Makes a helper record a loaded file's segment before the first event that points into it, so that
 * readers can name the address. It takes no lock, allocates nothing and keeps errno.
 *
 * A segment is recorded once in each epoch. A new epoch starts when the sessions change, in a
 * forked child, and after a dlclose. Entries are never cleared. Each is stamped with the epoch that
 * its thread read before recording, so a slow thread cannot mark a segment as done for a later
 * session.
 */
#ifndef WISP_UST_WITH_LOADED_MAPPINGS_H
#define WISP_UST_WITH_LOADED_MAPPINGS_H

#include <wisp/probe.h>

#include "core/port.h"

#define MAPPINGS_PAGE_BITS 12 /* of the smallest page */
#define MAPPINGS_CACHE_BITS 12

struct loaded_segment {
	uintptr_t start;
	size_t size;
	u64 address; /* that the file gives to `start` */
	u64 offset;
	const char *path;
	const char *build_id;
};

/* The helper defines these. The second is for a recorded segment that dlclose has taken away. */
void helper_record_mapping(const struct loaded_segment *mapping);
void helper_record_unmapping(uintptr_t start, size_t size);

#pragma GCC visibility push(hidden)
extern u32 mappings_renewals;
extern u64 mappings_cache[1 << MAPPINGS_CACHE_BITS];
#pragma GCC visibility pop

/* Starts an epoch. */
void mappings_renew(void);

void mappings_look_up(uintptr_t code, uintptr_t data, u32 epoch);

/* The helper's PROVIDER:mapping, whose state changes whenever the sessions do. */
#define MAPPINGS_EVENT(provider) (&WISP_NAMED_(event, provider, mapping))

/*
 * Call it before an event with these addresses, once wisp_enabled() has said yes to @event.
 *
 * The cache has the pairs of pages that need nothing more, whether or not they lie in a file. A
 * file may come to where the heap was, unseen; by pairs, its own code still finds its data.
 */
static __always_inline void mappings_cover(const struct wisp_event *event, const void *code,
					   const void *data)
{
	u32 epoch = (u32)READ_ONCE(event->state) + READ_ONCE(mappings_renewals);
	u64 pair = ((uintptr_t)code >> MAPPINGS_PAGE_BITS) * 0x9e3779b97f4a7c15 +
		   ((uintptr_t)data >> MAPPINGS_PAGE_BITS);
	u64 *slot = &mappings_cache[pair % ARRAY_SIZE(mappings_cache)];
	u64 stamped = pair + ((u64)epoch << 40);

	if (likely(smp_load_acquire(slot) == stamped))
		return;
	mappings_look_up((uintptr_t)code, (uintptr_t)data, epoch);
	smp_store_release(slot, stamped);
}

#endif
