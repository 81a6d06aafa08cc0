/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * The starts that wait for their ends (core/tally.h). A pair may begin on one CPU and end on
 * another, so all share one table. A timer's name is a hash of what pairs the two events. It picks
 * a set, in which a start takes a way by compare-and-swap, and the end frees that again.
 *
 * Nothing ever has to wait, and a start whose end never comes only takes up a way. A full set gives
 * up its oldest start, which is counted as lost. Zeroed memory is an empty table.
 */
#ifndef WISP_CORE_TIMERS_H
#define WISP_CORE_TIMERS_H

#include "core/tally.h"

#ifdef __KERNEL__
#include <linux/atomic.h>
#define wisp_swap_name(place, old, new) (cmpxchg(place, old, new) == (old))
#else
#define wisp_swap_name(place, old, new) (__sync_val_compare_and_swap(place, old, new) == (old))
#endif

#define WISP_TIMER_SETS 8192
#define WISP_TIMER_WAYS 8
#define WISP_TIMER_TRIES 3

struct wisp_timer_set {
	u64 names[WISP_TIMER_WAYS];
	u64 times[WISP_TIMER_WAYS]; /* 0 for one that is only announced */
	u32 announcers[WISP_TIMER_WAYS];
} __aligned(64);

struct wisp_timers {
	struct wisp_timer_set sets[WISP_TIMER_SETS];
};

/* One hit of an event that has a part in timing. */
struct wisp_timing {
	u64 now;
	u64 since; /* when the channel last started; an older start may have missed its end */
	u64 numbers[WISP_NUMBERS]; /* an end sets the value to the time that has passed */
	u32 thread; /* for an announcement, the current one; an end sets it to the announced, or 0
		     */
};

enum wisp_timed {
	WISP_TIMED_NOTHING, /* there is nothing to count */
	WISP_TIMED_PAIR,
	WISP_TIMED_LOST,
};

/* The timer's own way, or else a free one, or else that of the oldest start. */
static __always_inline u32 wisp_timer_way(const struct wisp_timer_set *set, u64 name, bool nests)
{
	u32 best = 0;
	u64 least = ~0ULL;

	for (u32 way = 0; way < WISP_TIMER_WAYS; way++) {
		u64 held = READ_ONCE(set->names[way]),
		    age = held ? READ_ONCE(set->times[way]) + 1 : 0;

		if (held == name && (!nests || age == 1))
			return way;
		if (age < least) {
			least = age;
			best = way;
		}
	}
	return best;
}

static __always_inline enum wisp_timed wisp_timer_start(struct wisp_timer_set *set, u64 name,
							const struct wisp_tally *tally,
							const struct wisp_timing *timing)
{
	bool announces = tally->role == WISP_ROLE_ANNOUNCE, nests = tally->flags & WISP_TALLY_NESTS;

	for (u32 try = 0; try < WISP_TIMER_TRIES; try++) {
		u32 way = wisp_timer_way(set, name, nests) % WISP_TIMER_WAYS;
		u64 held = READ_ONCE(set->names[way]), time = READ_ONCE(set->times[way]);

		if (held != name && !wisp_swap_name(&set->names[way], held, name))
			continue;
		if (announces || held != name)
			WRITE_ONCE(set->announcers[way], announces ? timing->thread : 0);
		WRITE_ONCE(set->times[way], announces ? 0 : timing->now);
		return held && (held != name || nests) && time >= timing->since ?
			       WISP_TIMED_LOST :
			       WISP_TIMED_NOTHING;
	}
	return WISP_TIMED_LOST;
}

/* It takes the latest start of that name. */
static __always_inline enum wisp_timed wisp_timer_end(struct wisp_timer_set *set, u64 name,
						      const struct wisp_tally *tally,
						      struct wisp_timing *timing)
{
	u64 latest = 0, *value = &timing->numbers[WISP_VALUE];
	u32 best = 0;

	for (u32 way = 0; way < WISP_TIMER_WAYS; way++) {
		if (READ_ONCE(set->names[way]) == name && READ_ONCE(set->times[way]) > latest) {
			latest = READ_ONCE(set->times[way]);
			best = way;
		}
	}
	timing->thread = READ_ONCE(set->announcers[best]);
	if (latest < timing->since || !wisp_swap_name(&set->names[best], name, 0))
		return WISP_TIMED_NOTHING;
	*value = timing->now > latest ? wisp_scale(timing->now - latest, tally->tick_ns) : 0;
	return *value >= tally->least_ns ? WISP_TIMED_PAIR : WISP_TIMED_NOTHING;
}

/* For any role but WISP_ROLE_COUNT. `since` must not be 0. */
static __always_inline enum wisp_timed
wisp_time(struct wisp_timers *timers, const struct wisp_tally *tally, struct wisp_timing *timing)
{
	u64 name = wisp_mix(wisp_mix(tally->timer, timing->numbers[WISP_PAIR_FIRST]),
			    timing->numbers[WISP_PAIR_SECOND]);
	struct wisp_timer_set *set = &timers->sets[name % WISP_TIMER_SETS];

	name = name ?: 1;
	return tally->role == WISP_ROLE_END ? wisp_timer_end(set, name, tally, timing) :
					      wisp_timer_start(set, name, tally, timing);
}

#ifndef __bpf__

/*
 * The whole of a hit, up to its cell. The draft's key has @key_size bytes, and room for 16 more.
 * For WISP_TIMED_PAIR the draft is then named, and the timing has the value.
 */
static __always_inline enum wisp_timed wisp_draft(struct wisp_cell *draft, u32 key_size,
						  const struct wisp_tally *tally,
						  struct wisp_timers *timers,
						  struct wisp_timing *timing)
{
	enum wisp_timed timed =
		tally->role == WISP_ROLE_COUNT ? WISP_TIMED_PAIR : wisp_time(timers, tally, timing);

	if (timed != WISP_TIMED_PAIR)
		return timed;
	if (tally->flags & WISP_TALLY_ANNOUNCER) {
		wisp_word_at(draft->key + key_size) = timing->thread;
		key_size += sizeof(timing->thread);
	}
	wisp_word_at(draft->key + key_size) = 0;
	wisp_draft_name(draft, tally, key_size, timing->numbers[WISP_VALUE]);
	return timed;
}

#endif

#endif
