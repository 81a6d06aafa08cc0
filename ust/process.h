/* SPDX-License-Identifier: MIT */
/*
 * What the library knows of its process. It is set up by the first probe or the constructor,
 * whichever comes first, and lasts for good. Racing set-ups each build one; a swap picks the
 * winner.
 */
#ifndef WISP_UST_PROCESS_H
#define WISP_UST_PROCESS_H

#include "core/shm.h"
#include "ust/system.h"

#define SCOPES_MAX 16 /* how deep `wisp record` may nest */

struct process {
	u64 tag;
	struct user user, root;
	bool may_block;
	u64 scopes[SCOPES_MAX];
	struct wisp_page *page;
	u32 seen_heap_size;	/* how much of its last part is mapped */
	u64 next_look_for_page; /* a time; 0 unless a filter keeps the library from making it */

	/* A daemon's rules are mapped once they exist; each generation has one look for them. */
	const struct wisp_rules *rules[WISP_DAEMONS];
	u32 looked_for_rules;

	/* In a page that fork wipes: 0, or what tells this process from its parent. */
	u64 *incarnation;
	/* The same, but also new after each change to a context of any thread. */
	u64 *epoch;
};

/* Valid once process_get() has returned it. */
extern struct process *process HIDDEN;

/* NULL if there is no way to trace. */
struct process *process_get(void);

/* Whether there may yet be one. */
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

/* Makes and maps this user's, empty, for a program that will be unable to when a daemon comes. */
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
