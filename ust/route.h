/* SPDX-License-Identifier: MIT */
/*
 * A route says where an event goes under one generation of the rules. It and all that it refers
 * to live in the arena, and its offset is the high half of the event's state. One with a filter
 * is in a bank, so that state is negative.
 */
#ifndef WISP_UST_ROUTE_H
#define WISP_UST_ROUTE_H

#include "core/description.h"
#include "core/filter.h"
#include "core/shm.h"
#include "ust/arena.h"

struct layout {
	u32 description;
	u16 flat; /* whether the arguments are the record as they stand */
	u16 field_count;
	struct wisp_located_field fields[];
};

#define SHAPE_CONTEXT 0xff /* of an operand that is among the thread's contexts */

/*
 * Most filters begin by testing an integer field against a constant, and most events fail right
 * there. A gate is that test, apart from the interpreter. Zeroed, it lets everything through.
 */
struct gate {
	s64 constant;
	u32 offset;
	u16 scalar;
	u16 rejected; /* a set of enum wisp_order */
};

/* A filter, with each operand bound to a step whose `count` stays the field's own. */
struct binding {
	struct gate gate;
	u64 contexts;
	u32 filter;
	u32 unused;
	struct wisp_located_field operands[];
};

/* In falling order of slot. Several for one slot are alternatives. */
struct target {
	u8 slot;
	u8 unused[3];
	u32 binding; /* 0 takes every event */
	u32 next;
};

/* A late probe may read junk for a route, so any `slot` and `number` must do as an index. */
struct route {
	u8 direct;	    /* flat, and one target without a filter */
	u8 direct_if_taken; /* the same but for a filter, which does not need the caller */
	u16 number;	    /* the same for equal descriptions, and small */
	u32 size;	    /* of the arguments */
	u32 layout;
	struct target first;
	struct gate gate; /* that of the only target */
};

/* Brings the event's state up to date, and returns it. */
u64 route_refresh(struct wisp_event *event);

/* Copies a published channel. Says whether it is running, well-formed and for this process. */
bool route_read_channel(u32 slot, struct wisp_shm_channel *channel);

#endif
