/* SPDX-License-Identifier: MIT */
/*
 * A sparse array that is copied in constant time: a tree whose nodes are shared until one of the
 * copies changes. Its values are shared too. Each is from malloc() and starts with a `struct
 * shared`, and is freed when no array has it. Zeroed is empty.
 */
#ifndef WISP_ANALYZE_TALLY_SLOTS_H
#define WISP_ANALYZE_TALLY_SLOTS_H

#include "core/port.h"

#define SLOTS_MAX (1U << 24) /* an index from here on holds nothing */

struct shared {
	u64 holders;
};

struct slots {
	struct shared *root;
};

/* Both take NULL too. */
struct shared *shared_hold(struct shared *value);
void shared_drop(struct shared *value);

void *slots_get(const struct slots *slots, u32 index);
void slots_set(struct slots *slots, u32 index, struct shared *value);
void slots_clear(struct slots *slots, u32 first, u32 last);
void slots_copy(struct slots *to, const struct slots *from);
void slots_free(struct slots *slots);

#endif
