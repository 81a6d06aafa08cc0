/* SPDX-License-Identifier: MIT */
/*
 * Works out which kernel events a channel's rules select, declares them in its buffer, and keeps
 * exactly those bound in its backend. The kernel source owns one selection for each channel.
 */
#ifndef WISP_CONSUMERD_SOURCE_KERNEL_SELECTION_H
#define WISP_CONSUMERD_SOURCE_KERNEL_SELECTION_H

#include "common/base/map.h"
#include "common/tracefs/catalog.h"
#include "common/tracefs/kallsyms.h"
#include "consumerd/source/kernel/backend.h"

typedef VECTOR(struct selected_event *) selected_list;

/* Zeroed, with a link and its contexts, is empty. It borrows those two. */
struct selection {
	struct kernel_link *link;
	const kernel_fields *contexts;

	struct kernel_catalog catalog; /* loaded when a rule first needs it */
	struct kallsyms symbols;       /* likewise */
	struct map ids;		       /* of the declared events, by origin and layout */
	struct map by_origin;	       /* owns the struct selected_event */
	selected_list events;	       /* the same, oldest first */
	u64 tracked;		       /* a hash of what the session tracks */
};

/* Binds and unbinds until the link takes what @rules select, and sets each rule's problem. */
int selection_update(struct selection *selection, const rule_list *rules);

/* Appends what is being recorded, as a source's `coverage` does. */
void selection_coverage(const struct selection *selection, json_t *rules);

/* Call it, and then update, when a module has been loaded: that brings new events and symbols. */
void selection_forget_kernel(struct selection *selection);

void selection_free(struct selection *selection);

#endif
