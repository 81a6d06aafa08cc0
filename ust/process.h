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

	/* A daemon's rules are mapped once they exist; each generation has one look for them. */
	const struct wisp_rules *rules[WISP_DAEMONS];
	u32 looked_for_rules;

	/* In a page that fork wipes: 0, or what tells this process from its parent. */
	u64 *incarnation;
};

/* Valid once process_get() has returned it. */
extern struct process *process HIDDEN;

/* NULL if there is no way to trace. */
struct process *process_get(void);

static inline u32 process_generation(void)
{
	return smp_load_acquire(&process->page->generation);
}

u64 process_incarnation(void);
void process_forget_incarnation(void);

/* Maps the rules that exist. False if a shortage prevents it, which the daemon will report. */
bool process_find_rules(u32 generation);

bool process_in_scope(u64 scope);

/* A slot is a daemon's number above the number of one of its channels. */
#define SLOTS (WISP_DAEMONS * WISP_SLOTS)

/* Counts an event that @error kept from the rings of @slot. */
void process_lose(u32 slot, int error);

#endif
