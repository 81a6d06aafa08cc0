/* SPDX-License-Identifier: MIT */
/*
 * The library's private memory. Things refer to each other by offset, and 0 is nothing. Equal
 * things are stored once. No call locks or waits.
 *
 *	| bank 4 | bank 3 | bank 2 | bank 1 | lasting                           |
 *	                                    ^ offset 0
 *
 * What depends only on the program lasts, so any thread may keep using it. Filters come and go
 * with sessions, so they, and all that refers to them, go in a bank. A bank serves one generation,
 * and is reused when that is over and nobody holds it. To read one, hold it, and then check that
 * the generation is still current. It stays mapped, so a load without that gives junk but no fault.
 *
 * There are two ways to hold a bank. A pin is an atomic count. A thread's mark, the generation that
 * it is reading, is a plain store, cheap enough for each event.
 */
#ifndef WISP_UST_ARENA_H
#define WISP_UST_ARENA_H

#include "core/port.h"

#define ARENA_ZEROS 64 /* at offset 0, so that nothing reads as an empty thing */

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

/* As arena_store(), and numbers such things densely from 1. */
u32 arena_store_numbered(const void *bytes, u32 size, u32 *number);

struct region;

/* Pins the current generation's bank. NULL if all are held for earlier ones. */
struct region *arena_open_bank(void);
u32 arena_store_in(struct region *bank, const void *bytes, u32 size);

/* Pins whatever holds @offset. */
struct region *arena_pin(s32 offset);
void arena_unpin(struct region *region);

/* The place of the calling thread's mark, which is 0 while unused. If none is left, it is never 0.
 */
u32 *arena_find_mark(void);
/* In the child of a fork. */
void arena_forget_other_marks(void);

/* Makes all of it usable now, for a program that will allow no more system calls. */
void arena_commit(void);

#endif
