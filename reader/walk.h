/* SPDX-License-Identifier: MIT */
/*
 * A general, slow CTF decoder that walks a type member by member. It reads packet headers, and the
 * nested fields and unusual events that a compiled layout (schema.h) cannot describe.
 */
#ifndef WISP_READER_WALK_H
#define WISP_READER_WALK_H

#include "reader/event.h"

#define WALK_VALUES_MAX 4096
#define WALK_EMPTY_MAX 4096 /* elements of arrays that take no room */

/* Any callback may be NULL. Array elements have no name. Integers over 64 bits come as text. */
struct walk_visitor {
	void (*number)(void *state, const char *name, const struct type *type, u64 bits);
	void (*text)(void *state, const char *name, struct span text);
	void (*open)(void *state, const char *name, bool is_array);
	void (*close)(void *state, bool is_array);
};

struct ctf_walk {
	const struct schema *schema;
	const u8 *base;
	u64 at; /* in bits, like the end */
	u64 end;
	const struct event *event; /* whose earlier fields may be lengths and tags; or NULL */
	u32 fields;		   /* how many of its fields are earlier */
	struct walk_visitor visitor;
	void *state;
	u64 empty;

	/* The values decoded so far, as a tree. An array's finished elements are dropped. */
	u32 count;
	u32 floor; /* walk_find() ignores the values before this index */
	struct walk_value *open;
	struct walk_value *scopes[SCOPE_COUNT];
	struct walk_value {
		const struct member *member; /* NULL for a scope or an element */
		const struct type *type;
		struct walk_value *parent;
		u64 value;
	} values[WALK_VALUES_MAX];
};

void walk_start(struct ctf_walk *walk, const struct schema *schema, const u8 *base, const u8 *at,
		const u8 *end);

/* False if the value is invalid or runs past the end. A NULL type is empty. */
bool walk_value(struct ctf_walk *walk, const struct type *type);
bool walk_scope(struct ctf_walk *walk, enum scope_kind scope, const struct type *type);

/* The latest integer of that name, at any depth; or NULL. */
const struct walk_value *walk_find(const struct ctf_walk *walk, const char *name);
/* The integer that is mapped to a clock, or else named "timestamp"; or NULL. */
const struct walk_value *walk_find_time(const struct ctf_walk *walk);

static inline u64 walk_get(const struct ctf_walk *walk, const char *name, u64 otherwise)
{
	const struct walk_value *number = walk_find(walk, name);

	return number ? number->value : otherwise;
}

static inline const u8 *walk_place(const struct ctf_walk *walk)
{
	return walk->base + (walk->at + 7) / 8;
}

/* Walks the header and context of the event's packet, and then the event's header. */
bool walk_event_header(struct ctf_walk *walk, const struct stream_class *stream,
		       const struct event *event);
/* Continues through the event and fills in its parts. @numbers needs a word for each field. */
bool walk_event_fields(struct ctf_walk *walk, struct event *event, u64 *numbers);

/* Calls @visitor for the values in one field of a decoded event. */
void event_visit(const struct event *event, const struct field *field,
		 const struct walk_visitor *visitor, void *state);

#endif
