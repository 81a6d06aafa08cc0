/* SPDX-License-Identifier: MIT */
/* Weighted stacks, merged into a tree. It borrows the names, and equal ones must be one pointer. */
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
	u64 total; /* kept for the root; for the others, once the tree is settled */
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
	bool waiting; /* it is drawn in cold colours */
	struct flame_node root;
	struct map nodes;
};

static inline void frames_add(struct frames *frames, const char *name, enum frame_kind kind)
{
	*vector_add(frames) = (struct flame_frame){ name, kind };
}

struct flame_node *flame_child(struct flame *flame, struct flame_node *parent,
			       struct flame_frame frame);
/* Empties @frames, for the next stack. */
void flame_add(struct flame *flame, struct frames *frames, u64 weight);
/* Works out the totals, and puts every node's children in the order of their names. */
void flame_settle(struct flame *flame);
void flame_free(void *flame);
#define autoflame __attribute__((cleanup(flame_free)))

#endif
