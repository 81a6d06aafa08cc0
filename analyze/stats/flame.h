/* SPDX-License-Identifier: MIT */
/*
 * A flame graph's data: weighted stacks, merged into a tree. Frame names are borrowed, and must be
 * interned, since they are compared by address.
 */
#ifndef WISP_ANALYZE_STATS_FLAME_H
#define WISP_ANALYZE_STATS_FLAME_H

#include "common/base/map.h"

#define FLAME_DEPTH_MAX 4096 /* deeper frames count as their caller */

enum frame_kind {
	FRAME_THREAD,
	FRAME_USER,
	FRAME_KERNEL,
	FRAME_NOTE,
};

struct flame_frame {
	const char *name;
	enum frame_kind kind;
};

/* A vector, outermost first. */
struct frames {
	struct flame_frame *items;
	size_t count;
};

struct flame_node {
	struct flame_frame frame;
	u64 self;
	u64 total; /* always valid for the root; for others, after flame_settle() */
	u32 depth;
	struct flame_node *parent;
	VECTOR(struct flame_node *) children;
};

enum flame_unit {
	FLAME_COUNT,
	FLAME_SAMPLES,
	FLAME_TIME,
	FLAME_BYTES,
};

struct flame {
	const char *title;
	enum flame_unit unit;
	bool waiting; /* it shows off-CPU time, and is drawn in cold colours */
	struct flame_node root;
	struct map nodes;
	struct frames frames; /* the stack for the next flame_add() */
};

static inline void frames_add(struct frames *frames, const char *name, enum frame_kind kind)
{
	*vector_add(frames) = (struct flame_frame){ name, kind };
}

struct flame_node *flame_child(struct flame *flame, struct flame_node *parent,
			       struct flame_frame frame);
/* Adds the stack in `frames`, and empties that. */
void flame_add(struct flame *flame, u64 weight);
/* Computes the totals, and sorts every node's children by name. */
void flame_settle(struct flame *flame);
void flame_free(void *flame);
#define autoflame __attribute__((cleanup(flame_free)))

#endif
