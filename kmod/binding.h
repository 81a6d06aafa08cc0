/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * A binding sends the raw records of one site (kmod/site.h) to one channel, as its recipe says
 * (core/recipe.h). The channel owns it. The functions here need wisp_lock.
 */
#ifndef WISP_KMOD_BINDING_H
#define WISP_KMOD_BINDING_H

#include "kmod/site.h"

#define WISP_TASK_MOVES_MAX 4 /* pid, tid, and procname in two */

struct wisp_binding {
	struct wisp_site *site;
	struct list_head in_channel;
	u64 missed; /* of the site's missed hits, how many have been dealt with */
	struct rcu_head rcu;

	/* What probes read. */
	struct hlist_node at_site;
	struct wisp_kernel_channel *channel;
	struct wisp_cpu __percpu *cpus; /* this and the next two follow from the channel */
	u64 subbuf_mask;
	s64 last_start; /* in a sub-buffer, for the longest record */
	bool filtered;
	bool ends_with_fact; /* on the fast path, that can only be WISP_FACT_INTERRUPT */

	/* The recipe's program in two parts. The first gives the usual contexts from `current`. */
	struct wisp_step task_moves[WISP_TASK_MOVES_MAX + 1];
	const struct wisp_step *other_steps;
	struct wisp_fetch_needs needs;
	struct wisp_recipe recipe;
};

/* A zeroed block from kvmalloc() with the verified recipe at @offset, or an error pointer. */
void *wisp_recipe_from_user(u64 recipe, u64 size, size_t offset, struct wisp_fetch_needs *needs);

int wisp_bind(struct wisp_kernel_channel *channel, const struct wisp_bind *request);
int wisp_unbind(struct wisp_kernel_channel *channel, unsigned long id);
void wisp_unbind_all(struct wisp_kernel_channel *channel);

/* Call it when the channel's gate has changed. */
void wisp_update_fast_paths(struct wisp_kernel_channel *channel);

/* Adds the hits that sites have missed to the channel's, if it is running. */
void wisp_count_missed(struct wisp_kernel_channel *channel);
int wisp_take_missed(struct wisp_kernel_channel *channel);

/* Whether any of the channel's sites has to be extended to a CPU that comes online. */
bool wisp_bindings_lag(struct wisp_kernel_channel *channel);

#endif
