/* SPDX-License-Identifier: MIT */
/* The writer's side of a struct wisp_registry. */
#ifndef WISP_UST_REGISTRY_H
#define WISP_UST_REGISTRY_H

#include "core/shm.h"

/* One, as this process has it. */
struct registry {
	struct wisp_registry *shared;
	u32 heap_size; /* how much of the heap is mapped */
	bool backed;   /* all of it has memory, for a program that can ask for no more */
};

/* Finds or appends @description, and returns its id or -errno. */
int registry_claim(const struct registry *registry, const void *description);

#endif
