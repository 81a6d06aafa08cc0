/* SPDX-License-Identifier: MIT */
/* Appends event descriptions to a struct wisp_registry (core/shm.h), which gives them their ids. */
#ifndef WISP_UST_REGISTRY_H
#define WISP_UST_REGISTRY_H

#include "core/shm.h"

/* This process's mapping of one. */
struct registry {
	struct wisp_registry *shared;
	u32 heap_size; /* how much of the heap is mapped */
	bool backed;   /* all of it has memory, for a program that can ask for no more */
};

/* Finds or appends @description, and returns its id or -errno. */
int registry_claim(const struct registry *registry, const void *description);

#endif
