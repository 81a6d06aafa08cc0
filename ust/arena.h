/* SPDX-License-Identifier: MIT */
/*
 * The library's private memory, in place of malloc. Items refer to each other by offset, and 0
 * means none. Equal items are stored once. No call locks or waits.
 *
 *	| bank 4 | bank 3 | bank 2 | bank 1 | lasting                           |
 *	                                    ^ offset 0
 *
 * Items that depend only on the program go in the lasting region, and are never freed. Filters come
 * and go with sessions, so they, and all that refers to them, go in a bank. A bank serves one
 * generation of the rules, and is reused when that is over and no thread holds it. To read a bank,
 * hold it, and then check that the generation is still current. Banks stay mapped, so a read
 * without that may see junk, but cannot fault.
 *
 * There are two ways to hold a bank. A pin is an atomic count. A hazard is like a hazard pointer:
 * the thread stores the generation that it is reading, which is cheap enough for every event.
 */
#ifndef WISP_UST_ARENA_H
#define WISP_UST_ARENA_H

#include "core/port.h"

#define ARENA_ZEROS 64 /* zeroed bytes at offset 0, so that "none" reads as an empty item */

extern char *arena HIDDEN;

static __always_inline const void *arena_at(s32 offset)
{
	return arena + offset;
}

bool arena_holds(const void *address);

/* The offset of a lasting copy of @bytes, or 0 when the arena is full. */
u32 arena_store(const void *bytes, u32 size);

/* A copy of its own, which the caller may go on to change. */
u32 arena_store_private(const void *bytes, u32 size);

/* As arena_store(), and numbers such items densely from 1. */
u32 arena_store_numbered(const void *bytes, u32 size, u32 *number);

struct region;

/* Pins the current generation's bank. NULL if all are held for earlier ones. */
struct region *arena_open_bank(void);
u32 arena_store_in(struct region *bank, const void *bytes, u32 size);

/* Pins whatever holds @offset. */
struct region *arena_pin(s32 offset);
void arena_unpin(struct region *region);

/* The calling thread's hazard, 0 while unused. If none is free, gives one that is never 0. */
u32 *arena_find_hazard(void);
/* In the child of a fork. */
void arena_forget_other_hazards(void);

/* Makes all of it usable now, for a program that will allow no more system calls. */
void arena_commit(void);

#endif
