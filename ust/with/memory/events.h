/* SPDX-License-Identifier: MIT */
/*
 * The events for heap blocks. Every allocation function is recorded as the libc function that does
 * the same. A block is recorded after it is handed out and before it is taken back, so that one
 * address never seems to have two owners; realloc cannot keep to that, which the report allows for.
 */
#ifndef WISP_UST_WITH_MEMORY_EVENTS_H
#define WISP_UST_WITH_MEMORY_EVENTS_H

#include <wisp/probe.h>

#include "ust/with/memory/allocator.h"

WISP_EVENT(libc, malloc, (u64, size), (ptr, ptr));
WISP_EVENT(libc, calloc, (u64, nmemb), (u64, size), (ptr, ptr));
WISP_EVENT(libc, realloc, (ptr, in_ptr), (u64, size), (ptr, ptr));
WISP_EVENT(libc, memalign, (u64, alignment), (u64, size), (ptr, ptr));
WISP_EVENT(libc, free, (ptr, ptr));

/* Each returns the block that the program now has. */
static __always_inline void *record_malloc(size_t size, void *block)
{
	wisp_trace(libc, malloc, size, block);
	return calls.last_block = block;
}

static __always_inline void *record_calloc(size_t count, size_t size, void *block)
{
	wisp_trace(libc, calloc, count, size, block);
	return calls.last_block = block;
}

static __always_inline void *record_realloc(void *old, size_t size, void *block)
{
	wisp_trace(libc, realloc, old, size, block);
	return calls.last_block = block;
}

static __always_inline void *record_memalign(size_t alignment, size_t size, void *block)
{
	wisp_trace(libc, memalign, alignment, size, block);
	return calls.last_block = block;
}

static __always_inline void record_free(void *block)
{
	wisp_trace(libc, free, block);
	calls.last_block = NO_BLOCK;
}

#endif
