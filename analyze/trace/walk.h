/* SPDX-License-Identifier: MIT */
/*
 * The slow way through any CTF value, one type at a time: for packet headers, and for the nested
 * fields and unusual event headers that the compiled layout does not cover.
 */
#ifndef WISP_ANALYZE_TRACE_WALK_H
#define WISP_ANALYZE_TRACE_WALK_H

#include "analyze/trace/event.h"

#define WALK_NUMBERS_MAX 32

/* Any of them may be NULL. Array elements have no name. */
struct walk_visitor {
	void (*number)(void *state, const char *name, const struct type *type, u64 bits);
	void (*text)(void *state, const char *name, struct span text);
	void (*open)(void *state, const char *name, bool is_array);
	void (*close)(void *state, bool is_array);
};

struct walk {
	const struct schema *schema;
	const u8 *base;
	u64 at; /* in bits, like the end */
	u64 end;
	const struct event *event; /* whose earlier fields may be lengths and tags; or NULL */
	u32 fields;		   /* how many of them there are */
	struct walk_visitor visitor;
	void *state;

	/* The latest named integers that it has passed. */
	u32 passed;
	struct walk_number {
		const char *name;
		const struct type *type;
		u64 value;
	} numbers[WALK_NUMBERS_MAX];
};

void walk_start(struct walk *walk, const struct schema *schema, const u8 *base, const u8 *at,
		const u8 *end);

/* False if the value passes the end or makes no sense. A NULL type is empty. */
bool walk_value(struct walk *walk, const char *name, const struct type *type);
const struct walk_number *walk_find(const struct walk *walk, const char *name);
/* The number that is mapped to a clock, or else named "timestamp"; or NULL. */
const struct walk_number *walk_find_time(const struct walk *walk);

static inline u64 walk_get(const struct walk *walk, const char *name, u64 otherwise)
{
	const struct walk_number *number = walk_find(walk, name);

	return number ? number->value : otherwise;
}

static inline const u8 *walk_place(const struct walk *walk)
{
	return walk->base + (walk->at + 7) / 8;
}

/* Shows a field of a decoded event to @visitor. */
void event_visit(const struct event *event, const struct field *field,
		 const struct walk_visitor *visitor, void *state);

#endif
