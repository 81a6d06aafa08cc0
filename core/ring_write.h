/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * The writer's half of the protocol in core/ring.h. Whatever the control holds, a plan stays
 * inside the ring's data, so a reader that corrupts it cannot make a writer store elsewhere.
 */
#ifndef WISP_CORE_RING_WRITE_H
#define WISP_CORE_RING_WRITE_H

#include "core/ring.h"

/* Where one record will go. Making a plan stores nothing in the ring. */
struct wisp_plan {
	u64 count;	       /* the plan holds while the ring's count is this */
	struct wisp_mark last; /* the mark that it picks */
	u64 start;	       /* position of the record's header */
	u64 time;
	bool long_header;
};

/* Comes before reading the clock, so that a record is never older than the one before it. */
static __always_inline void wisp_plan_load(struct wisp_plan *plan, struct wisp_ring *ring)
{
	plan->count = smp_load_acquire(&ring->count); /* Barrier A. */
	plan->last.head = READ_ONCE(ring->mark[plan->count & 1].head);
	plan->last.time = READ_ONCE(ring->mark[plan->count & 1].time);
}

/*
 * Finds room for @size bytes after a header. Returns -ENOBUFS while the ring is full, and
 * -EMSGSIZE for a record that no sub-buffer can hold.
 */
static __always_inline int wisp_plan_place(struct wisp_plan *plan, struct wisp_ring *ring,
					   const struct wisp_geometry *shape, u32 size, u64 now)
{
	u64 subbuf = wisp_subbuf_size(shape);
	u64 need = sizeof(struct wisp_long_header) + (u64)size + WISP_RING_SLACK;
	s64 unread;

	plan->start = plan->last.head;
	plan->time = now;
	plan->long_header = false;
	if (unlikely((now - plan->last.time) >> WISP_SHORT_TIME_BITS)) {
		plan->time = max(now, plan->last.time);
		plan->long_header = true;
	}
	if (likely((plan->start & (subbuf - 1)) + need <= subbuf))
		return 0;
	if (need > subbuf)
		return -EMSGSIZE;

	plan->start = (plan->start | (subbuf - 1)) + 1;
	plan->long_header = true;
	if (shape->overwrite)
		return 0;
	/* Signed: the tail may have passed a preempted writer's plan, and that is no full ring. */
	unread = plan->start - (smp_load_acquire(&ring->tail) & -subbuf); /* Barrier D. */
	return unread < (s64)wisp_data_size(shape) ? 0 : -ENOBUFS;
}

/* Whether the record opens a sub-buffer. */
static __always_inline bool wisp_plan_turns(const struct wisp_plan *plan)
{
	return plan->start != plan->last.head;
}

/* Whether it leaves a whole batch behind. After such a commit, wake the reader. */
static __always_inline bool wisp_plan_wakes(const struct wisp_plan *plan,
					    const struct wisp_geometry *shape)
{
	return wisp_plan_turns(plan) && !(plan->start & (wisp_batch_size(shape) - 1));
}

static __always_inline struct wisp_seal wisp_plan_seal(const struct wisp_plan *plan,
						       struct wisp_ring *ring)
{
	return (struct wisp_seal){ plan->last, plan->count, READ_ONCE(ring->lost) };
}

/* A short header, and three bytes that the record's fields will overwrite. */
static __always_inline u64 wisp_short_header(u16 id, u64 time)
{
	return id | time << 16;
}

/* Lays the header out at @to and returns its size. */
static __always_inline u32 wisp_plan_header(const struct wisp_plan *plan, u16 id, u8 *to)
{
	u64 word = wisp_short_header(id, plan->time);

	if (unlikely(plan->long_header)) {
		*(struct wisp_long_header *)to =
			(struct wisp_long_header){ WISP_LONG_HEADER, id, plan->time };
		return sizeof(struct wisp_long_header);
	}
	__builtin_memcpy(to, &word, sizeof(word));
	return WISP_SHORT_HEADER_SIZE;
}

static __always_inline u8 *wisp_plan_address(const struct wisp_plan *plan,
					     const struct wisp_geometry *shape, u8 *data)
{
	return data + (plan->start & (wisp_data_size(shape) - 1));
}

/*
 * For a writer that nothing can interrupt with another write to this ring: does what must come
 * before the first byte of a placed plan's record.
 */
static __always_inline void wisp_ring_prepare(const struct wisp_plan *plan, struct wisp_ring *ring,
					      const struct wisp_geometry *shape)
{
	smp_wmb(); /* Barrier B. */
	if (unlikely(wisp_plan_turns(plan))) {
		*wisp_seal_of(ring, shape, plan->last.head) = wisp_plan_seal(plan, ring);
		smp_wmb(); /* Barrier B. */
	}
}

/* That, and the header. Returns where the fields go. */
static __always_inline u8 *wisp_ring_begin(const struct wisp_plan *plan, struct wisp_ring *ring,
					   const struct wisp_geometry *shape, u8 *data, u16 id)
{
	u8 *record = wisp_plan_address(plan, shape, data);

	wisp_ring_prepare(plan, ring, shape);
	return record + wisp_plan_header(plan, id, record);
}

/* Commits @size bytes of fields, which may be fewer than were planned for. */
static __always_inline void wisp_ring_commit(const struct wisp_plan *plan, struct wisp_ring *ring,
					     u32 size)
{
	struct wisp_mark *next = &ring->mark[~plan->count & 1];
	u32 header = plan->long_header ? sizeof(struct wisp_long_header) : WISP_SHORT_HEADER_SIZE;

	WRITE_ONCE(next->head, plan->start + header + size);
	WRITE_ONCE(next->time, plan->time);
	smp_store_release(&ring->count, plan->count + 1); /* Barrier A. */
}

/* Comes before a loss is added to `lost`. */
static inline void wisp_ring_note_loss(struct wisp_ring *ring, const struct wisp_geometry *shape)
{
	struct wisp_loss_note *note;
	struct wisp_plan plan;
	u64 lost, end;

	wisp_plan_load(&plan, ring);
	lost = READ_ONCE(ring->lost);
	note = wisp_loss_note_of(ring, shape, plan.last.head);
	end = wisp_subbuf_end(shape, plan.last.head);
	if (READ_ONCE(note->subbuf_end) < end) {
		WRITE_ONCE(note->first_time, plan.last.time);
		WRITE_ONCE(note->first_lost, lost);
	} else if (READ_ONCE(note->subbuf_end) > end || READ_ONCE(note->last_count) == plan.count) {
		return;
	}
	WRITE_ONCE(note->last_count, -1ULL);
	smp_wmb();
	WRITE_ONCE(note->last_lost, lost);
	smp_store_release(&note->last_count, plan.count);
	smp_store_release(&note->subbuf_end, end);
}

#endif
