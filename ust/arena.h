/* SPDX-License-Identifier: MIT */
/*
 * The library's private memory. What is put here never changes and is never freed, so any thread
 * may keep using it. Equal things are stored once, so a session that repeats an earlier one adds
 * nothing; but each new filter, or set of channels, adds a route for every event that it reaches.
 * Things refer to each other by offset, and 0 is nothing. No call locks or waits.
 */
#ifndef WISP_UST_ARENA_H
#define WISP_UST_ARENA_H

#include "core/port.h"

#define ARENA_ZEROS 64 /* at offset 0, so that nothing reads as an empty thing */

extern char *arena HIDDEN;

static __always_inline const void *arena_at(u32 offset)
{
	return arena + offset;
}

bool arena_holds(const void *address);

/* The offset of a copy of @bytes, or 0 when the arena is full. */
u32 arena_store(const void *bytes, u32 size);

/* A copy of its own, which the caller may go on to change. */
u32 arena_store_private(const void *bytes, u32 size);

/* As arena_store(), and numbers such things densely from 1. */
u32 arena_store_numbered(const void *bytes, u32 size, u32 *number);

/* Makes all of it usable now, for a program that will allow no more system calls. */
void arena_commit(void);

#endif
