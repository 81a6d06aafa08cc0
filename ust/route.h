/* SPDX-License-Identifier: MIT */
/*
 * A route says which channels get an event, and through which filters, under one generation of the
 * rules. It and all that it refers to live in the arena (ust/arena.h), and its offset there is the
 * high half of the event's state. A route with a filter is in a bank, so that state is negative.
 */
#ifndef WISP_UST_ROUTE_H
#define WISP_UST_ROUTE_H

#include "core/description.h"
#include "core/filter.h"
#include "core/shm.h"
#include "ust/arena.h"

struct argument_layout {
	u32 description;
	u16 flat; /* whether the arguments can be copied to the record unchanged */
	u16 field_count;
	struct wisp_located_field fields[];
};

#define SHAPE_CONTEXT 0xff /* of an operand that is among the thread's contexts */

/*
 * Most filters begin by testing an integer field against a constant, and most events fail right
 * there. A precheck runs that test without the interpreter. Zeroed, it lets everything through.
 */
struct filter_precheck {
	s64 constant;
	u32 offset;
	u16 scalar;
	u16 rejected; /* a set of enum wisp_order */
};

/* A filter, with each operand bound to an argument or to a place in thread.contexts. */
struct filter_binding {
	struct filter_precheck precheck;
	u64 contexts;
	u32 filter;
	u32 unused;
	struct wisp_located_field operands[];
};

/* An argument or a context that a count takes. With no `scalar`, it takes none. */
struct count_source {
	struct wisp_type type;
	u32 offset;
	u32 is_context;
};

/* A rule's tally, bound to an event. */
struct count_binding {
	struct wisp_tally tally;
	u64 since;
	u64 contexts;
	u16 key_count;
	u16 is_flat;   /* all keys are scalars */
	u32 text_room; /* bytes for those that are texts */
	struct count_source numbers[WISP_NUMBERS];
	struct count_source keys[WISP_KEYS_MAX];
};

/* In falling order of slot, and then of rank. Several of one rank are alternatives. */
struct route_target {
	u8 slot;
	u8 unused;
	u16 rank;    /* 0, unless it counts */
	u32 binding; /* 0 takes every event */
	u32 count;   /* a struct count_binding, or 0 */
	u32 next;
};

static inline u32 route_order(const struct route_target *target)
{
	return target->slot << 16 | target->rank;
}

/* A late probe may read a reused bank, so any value of `slot` or `number` must be a safe index. */
struct event_route {
	u8 direct;	    /* flat, and one target without a filter */
	u8 direct_if_taken; /* flat, and one target whose filter does not read $ctx.ip */
	u16 number;	    /* a small number, equal for equal descriptions */
	u32 size;	    /* of the arguments */
	u32 counts_alone;   /* one target, which counts every hit by scalars */
	u32 layout;
	struct route_target first;
	struct filter_precheck precheck; /* that of the only target */
};

/* Brings the event's state up to date, and returns it. */
u64 route_refresh(struct wisp_event *event);

/* Copies a published channel. Says whether it is running, well-formed and for this process. */
bool route_read_channel(u32 slot, struct wisp_shm_channel *channel);

#endif
