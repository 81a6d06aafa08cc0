/* SPDX-License-Identifier: MIT */
/*
 * Which of the kernel's events a channel's rules select, and keeping its link bound to
 * just those.
 */
#ifndef WISP_CONSUMERD_SOURCE_KERNEL_SELECTION_H
#define WISP_CONSUMERD_SOURCE_KERNEL_SELECTION_H

#include "common/tracefs/catalog.h"
#include "common/tracefs/kallsyms.h"
#include "consumerd/source/kernel/backend.h"

typedef VECTOR(struct rule *) rule_list;

/* Zeroed, with a link and its contexts, is empty. It borrows those two. */
struct selection {
	struct kernel_link *link;
	const kernel_fields *contexts;

	struct catalog catalog;	 /* loaded when a rule first needs it */
	struct kallsyms symbols; /* likewise */
	json_t *ids;		 /* of the events declared, by their name and layout */
	json_t *positions;	 /* in `choices`, by where an event comes from */
	VECTOR(struct choice) choices;
	u64 tracked; /* a hash of what the session tracks */
};

/* Binds and unbinds until the link takes what @rules select, and sets each rule's problem. */
int selection_update(struct selection *selection, const rule_list *rules);

/* By name, each class ever declared: true if all of it is taken, false if none, or its filter. */
json_t *selection_classes(const struct selection *selection);

/* A kernel module has come, with tracepoints and functions of its own. Update next. */
void selection_forget_kernel(struct selection *selection);

void selection_free(struct selection *selection);

#endif
