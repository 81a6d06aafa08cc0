/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Claiming a slot, telling the time, and writing a record to the slot's ring. */
#ifndef WISP_BPF_EVENTS_RING_H
#define WISP_BPF_EVENTS_RING_H

#include "bpf/events/maps.h"
#include "core/ring_write.h"

#define NO_SLOT (-1)

static __always_inline u64 now(const struct events_shared *shared)
{
	u64 ns = bpf_ktime_get_ns() + settings.monotonic_offset;

	if (!settings.cycles)
		return ns;
	return clock_line_at(&shared->lines[READ_ONCE(shared->line) % EVENTS_CLOCK_LINES], ns);
}

static __always_inline struct events_slot *first_slot(void)
{
	return array_item(slots, bpf_get_smp_processor_id() * WISP_LEVELS);
}

static __always_inline void add_between(struct missed_hits *missed, u64 begin, u64 end)
{
	if (missed->count == READ_ONCE(missed->reported))
		WRITE_ONCE(missed->first_time, begin);
	WRITE_ONCE(missed->last_time, end);
	smp_wmb(); /* Pairs with the daemon's load of the count. */
	__sync_fetch_and_add(&missed->count, 1);
}

/* For a hit on this CPU that no ring will count. */
static __always_inline void add_missed(struct events_shared *shared, bool dropped)
{
	struct events_slot *first = first_slot();
	u64 time = now(shared);

	if (!(shared->gate & GATE_OPEN))
		return;
	if (first)
		add_between(dropped ? &first->dropped : &first->missed, time, time);
	else
		__sync_fetch_and_add(&shared->strays, 1);
}

static __always_inline void ring_bell(const struct events_shared *shared, u32 cpu)
{
	if (!has_thread(shared->quiet_cpus, cpu % WISP_CPUS_MAX))
		bpf_ringbuf_output(&bell, &cpu, sizeof(cpu), BPF_RB_FORCE_WAKEUP);
}

__noinline int count_missed(void)
{
	struct events_shared *shared = shared_state();

	if (shared)
		add_missed(shared, false);
	return 0;
}

/* The exchange is a full barrier. It pairs with the daemon's, between a change and its wait. */
static __always_inline bool try_claim(struct events_slot *slot)
{
	return slot && !__sync_lock_test_and_set(&slot->hit.claim, 1);
}

__noinline int claim_nested(u32 first)
{
	for (u32 level = 1; level < WISP_LEVELS; level++)
		if (try_claim(array_item(slots, first + level)))
			return first + level;
	count_missed();
	return NO_SLOT;
}

/* Or NULL, and then the hit has been counted as lost. */
static __always_inline struct events_slot *claim(void)
{
	u32 first = bpf_get_smp_processor_id() * WISP_LEVELS;
	struct events_slot *slot = array_item(slots, first);

	return likely(try_claim(slot)) ? slot : array_item(slots, claim_nested(first));
}

static __always_inline void release(struct events_slot *slot)
{
	smp_store_release(&slot->hit.claim, 0);
}

static __always_inline struct wisp_geometry ring_shape(void)
{
	return (struct wisp_geometry){ .subbuf_shift = settings.shape.subbuf_shift,
				       .subbuf_count = settings.shape.subbuf_count,
				       .overwrite = settings.shape.overwrite };
}

/* Where a record at @position goes, or NULL. */
static __always_inline u8 *ring_data(const struct event_hit *hit, u64 position)
{
	u8 *area = array_item(areas, hit->number / WISP_LEVELS);
	u64 offset = hit->data_at + (position & hit->data_mask);

	barrier_var(offset);
	return area && offset < settings.area_size ? area + offset : NULL;
}

/* For a binding with BINDING_FAST. */
static __always_inline void run_fast_moves(const struct wisp_step *step,
					   const struct event_hit *hit, u8 *out)
{
	for (u64 i = 0, used = 0; i < EVENTS_FAST_MOVES && step->kind == WISP_STEP_MOVE;
	     i++, step++) {
		u64 word = *(u64 *)(hit->raw + step->from % (2 * WISP_RAW_MAX));

		*(u64 *)(out + used % EVENTS_FAST_SIZE) = (word + step->add) & step->mask;
		used += step->size;
	}
}

/*
 * For a binding that only moves, straight into the ring. Returns false, with nothing done, unless
 * the record has a short header and fits this sub-buffer.
 */
static __always_inline bool record_fast(const struct events_shared *shared,
					struct events_slot *slot,
					const struct image_binding *binding)
{
	u64 subbuf_mask = (1ULL << settings.shape.subbuf_shift) - 1;
	struct wisp_plan plan = { .time = now(shared) };
	u8 *out;

	wisp_plan_load(&plan, &slot->ring);
	plan.start = plan.last.head;
	out = ring_data(&slot->hit, plan.start);
	if (unlikely(!out || (plan.time - plan.last.time) >> WISP_SHORT_TIME_BITS ||
		     (s64)(plan.start & subbuf_mask) > binding->last_start))
		return false;
	smp_wmb(); /* Barrier B. */
	*(u64 *)out = wisp_short_header(binding->id, plan.time);
	run_fast_moves(image_at(shared, binding->steps_at), &slot->hit,
		       out + WISP_SHORT_HEADER_SIZE);
	wisp_ring_commit(&plan, &slot->ring, binding->output);
	return true;
}

__noinline int count_lost(u32 number)
{
	struct events_slot *slot = array_item(slots, number);
	struct wisp_geometry shape = ring_shape();

	if (settings.sampled)
		return count_missed();
	if (slot) {
		wisp_ring_note_loss(&slot->ring, &shape);
		WRITE_ONCE(slot->ring.lost, slot->ring.lost + 1);
	}
	return 0;
}

/* Copies the output of the slot's hit to its ring. */
__noinline int record_output(u32 number, u32 id)
{
	struct events_slot *slot = array_item(slots, number);
	const struct events_shared *shared = shared_state();
	struct wisp_geometry shape = ring_shape(), held = shape;
	struct wisp_plan plan;
	u64 size;
	u8 *out;

	if (!slot || !shared || settings.sampled)
		return 0;
	held.subbuf_count = (slot->hit.data_mask >> shape.subbuf_shift) + 1;
	wisp_plan_load(&plan, &slot->ring);
	if (wisp_plan_place(&plan, &slot->ring, &held, slot->hit.used, now(shared)))
		return count_lost(number);
	out = ring_data(&slot->hit, plan.start);
	if (!out)
		return count_lost(number);
	wisp_ring_prepare(&plan, &slot->ring, &shape);
	plan.long_header |= settings.counts; /* as each cell has, and its draft has room for */
	out += wisp_plan_header(&plan, id, out);
	size = at_most(slot->hit.used, WISP_OUTPUT_MAX + WISP_LIMIT_SLACK);
	bpf_probe_read_kernel(out, size,
			      slot->hit.output +
				      (settings.counts ? sizeof(struct wisp_long_header) : 0));
	slot->hit.position = plan.start;
	wisp_ring_commit(&plan, &slot->ring, size);
	if (wisp_plan_wakes(&plan, &shape))
		ring_bell(shared, number / WISP_LEVELS);
	return 0;
}

#endif
