/* SPDX-License-Identifier: MIT */
/* The writer's side of a struct wisp_registry. */
#ifndef WISP_UST_REGISTRY_H
#define WISP_UST_REGISTRY_H

#include "core/shm.h"

/* Finds or appends @description, and returns its id or -errno. */
int registry_claim(struct wisp_registry *registry, const void *description);

#endif
