/* SPDX-License-Identifier: MIT */
/*
 * The library's state for the whole process. The first probe or the constructor sets it up,
 * whichever runs first, and it is never freed. Threads that race each build one, and a
 * compare-and-swap picks the winner.
 */
#ifndef WISP_UST_PROCESS_H
#define WISP_UST_PROCESS_H

#include "core/shm.h"
#include "ust/system.h"

#define SCOPES_MAX 16 /* how deep `wisp record` may nest */

struct traced_process {
	u64 tag;
	struct mapped_user user, root;
	bool may_block;
	u64 scopes[SCOPES_MAX];
	struct wisp_page *page;
	u32 seen_heap_size;	/* how much of the heap of `page->seen` is mapped */
	u64 next_look_for_page; /* a time; 0 unless seccomp forbids creating the page */

	/* A daemon's rules are mapped once they exist; each generation looks for them once. */
	const struct wisp_rules *rules[WISP_DAEMONS];
	u32 looked_for_rules;

	/* In a page that fork wipes: 0, or a number that differs from the parent's. */
	u64 *incarnation;
	/* The same, but also new after each change to a context of any thread. */
	u64 *epoch;
};

/* Valid once process_get() has returned it. */
extern struct traced_process *process HIDDEN;

/* NULL if this process cannot be traced. */
struct traced_process *process_get(void);

/* Whether that may change, because a daemon may yet create the page. */
bool process_awaits_page(void);

static inline u32 process_generation(void)
{
	return smp_load_acquire(&process->page->generation);
}

u64 process_incarnation(void);
u64 process_epoch(void);
void process_end_epoch(void);
void process_forked(void);

/* Maps the rules that exist. False if a shortage prevents it, which the daemon will report. */
bool process_find_rules(u32 generation);

/* Creates and maps empty rules now, for a program that is about to lose the system calls for it. */
void process_expect_rules(void);

bool process_in_scope(u64 scope);

/* A slot is a daemon's number above the number of one of its channels. */
#define SLOTS (WISP_DAEMONS * WISP_SLOTS)

/* Counts an event that @error kept from the rings of @slot. */
void process_lose_at(u32 slot, int error, u64 time); /* on the channel's clock, or 0 if unknown */

static inline void process_lose(u32 slot, int error)
{
	process_lose_at(slot, error, 0);
}

#endif
