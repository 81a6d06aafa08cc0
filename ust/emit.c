// SPDX-License-Identifier: MIT
/*
 * The probe path. Nearly every event is a short record that fits the sub-buffer under the head,
 * and takes the quick path: plain loads, the clock, and one sequence. All else is in write.c.
 */
#include "ust/emit.h"

#include "core/ring_write.h"
#include "ust/clock.h"
#include "ust/filter.h"
#include "ust/seccomp.h"
#include "ust/thread.h"
#include "ust/write.h"

#define QUICK_BYTES_MAX 1024 /* of fields; with any contexts, far less than a sub-buffer */

/*
 * The buffer may be retired or reused under this. All that it then reads is still mapped, and
 * the sequence finds that the generation has moved.
 */
static __always_inline bool write_quickly(struct buffer *buffer, u32 generation, u32 number,
					  bool cycles, const void *context, u32 context_size,
					  const void *fields, u32 size)
{
	struct commit commit = { .rseq = thread.rseq, .generation = generation };
	u64 whole = WISP_SHORT_HEADER_SIZE + context_size + size, now;
	u32 id = READ_ONCE(buffer->ids[number]);
	struct wisp_plan plan;
	struct lane *lane;

	if (unlikely(!commit.rseq || !id))
		return false;
	commit.cpu = READ_ONCE(commit.rseq->cpu_id);
	if (unlikely(commit.cpu >= buffer->geometry.cpus))
		return false;
	lane = &buffer->lanes[commit.cpu];
	commit.ring = smp_load_acquire(&lane->ring);
	if (unlikely(!commit.ring))
		return false;
	wisp_plan_load(&plan, commit.ring);
	/* Inside the window, the exclusive or is the offset; outside, it is larger than any. */
	if (unlikely((plan.last.head ^ READ_ONCE(lane->window)) >
		     buffer->subbuf_size - WISP_RING_SLACK - whole))
		return false;
	now = clock_of_channel(&buffer->channel, cycles);
	if (unlikely((now - plan.last.time) >> WISP_SHORT_TIME_BITS))
		return false;
	commit.count = plan.count;
	commit.current_generation = &process->page->generation;
	return arch_commit_quick(&commit, lane->data + (plan.last.head & buffer->data_mask),
				 wisp_short_header(id - 1, now), context, context_size, fields,
				 size, ((struct wisp_mark){ plan.last.head + whole, now }));
}

static __always_inline struct piece pack_contexts(u8 *scratch, u64 wanted,
						  const struct wisp_context_values *values)
{
	u8 *at = scratch;

	for (; wanted; wanted &= wanted - 1) {
		const struct wisp_context *context = wisp_context(__builtin_ctzll(wanted));

		memcpy(at, (u8 *)values + context->offset, WISP_COMM_SIZE);
		at += context->size;
	}
	return (struct piece){ scratch, at - scratch };
}

static __noinline struct piece pack_fresh_contexts(u8 *scratch, u64 wanted, const void *caller)
{
	struct {
		struct wisp_context_values values;
		u8 slack[WISP_COMM_SIZE];
	} fresh;

	thread_read_contexts_into(&fresh.values, wanted, caller);
	return pack_contexts(scratch, wanted, &fresh.values);
}

static __always_inline struct piece lay_out_contexts(const struct buffer *buffer, u8 *scratch,
						     u32 generation, const void *caller)
{
	u64 wanted = buffer->contexts;

	if (wanted && unlikely(!thread_knows(wanted, generation))) {
		if (thread.cloned)
			return pack_fresh_contexts(scratch, wanted, caller);
		thread_read_contexts(wanted, generation, caller);
	}
	if (buffer->contexts_sliced)
		return (struct piece){ (u8 *)&thread.contexts + buffer->context_offset,
				       buffer->context_size };
	return pack_contexts(scratch, wanted, &thread.contexts);
}

static __noinline int write_with_checked_contexts(struct buffer *buffer, struct record *record,
						  u8 *scratch, u32 generation, const void *caller)
{
	thread.known &= ~CHANGING_CONTEXTS;
	record->pieces[PIECE_CONTEXTS] = lay_out_contexts(buffer, scratch, generation, caller);
	record->contexts_checked = true;
	return write_carefully(buffer, record, generation);
}

static int deliver(u32 slot, struct record *record, u32 generation, const void *caller)
{
	struct buffer *buffer = smp_load_acquire(&buffers[WISP_RINGS_RSEQ][slot]);
	u8 scratch[sizeof(struct wisp_context_values) + WISP_COMM_SIZE];
	struct piece *contexts = &record->pieces[PIECE_CONTEXTS], *fields = contexts + 1;
	int error;

	if (unlikely(!buffer)) {
		if (process_generation() != generation)
			return -ESTALE;
		process_lose(slot, seccomp_allows_all_needed() ? -ENOMEM : -EPERM);
		return 0;
	}
	*contexts = lay_out_contexts(buffer, scratch, generation, caller);
	if (record->end == fields + 1 && fields->size <= QUICK_BYTES_MAX &&
	    write_quickly(buffer, generation, record->number, buffer->channel.cycles,
			  contexts->from, contexts->size, fields->from, fields->size))
		return 0;
	error = write_carefully(buffer, record, generation);
	if (error == -EKEYEXPIRED)
		return write_with_checked_contexts(buffer, record, scratch, generation, caller);
	return error;
}

static __always_inline const struct target *next_target(const struct target *target)
{
	return target->next ? arena_at(target->next) : NULL;
}

/* The first target from this one on that is below slot @done and takes the event. */
static __always_inline const struct target *next_taker(const struct target *target, u32 done,
						       const void *arguments, u32 generation,
						       const void *caller)
{
	for (; target; target = next_target(target))
		if (target->slot < done &&
		    (!target->binding ||
		     filter_passes(arena_at(target->binding), arguments, generation, caller)))
			break;
	return target;
}

/* Returns the state of a route that is current, with *@pinned holding it; or that of none. */
static __noinline u64 pin_route(struct wisp_event *event, u64 state, struct region **pinned)
{
	for (;; state = route_refresh(event)) {
		if (*pinned)
			arena_unpin(*pinned);
		*pinned = arena_pin(state >> 32);
		if (!(state >> 32) || process_generation() == (u32)state)
			return state;
	}
}

/*
 * If the rules change half-way, this goes on under the new ones with the slots that remain, so
 * a channel that is in both gets the event exactly once.
 */
static __noinline void deliver_all(struct wisp_event *event, const void *arguments, u64 state,
				   const struct target *target, const void *caller)
{
	struct region *pinned = NULL;
	struct record record;
	u32 done = SLOTS;

	record_gather(&record, arena_at(state >> 32), arguments);
	while (target) {
		if (!deliver(target->slot, &record, state, caller)) {
			done = target->slot;
			target = next_target(target);
		} else {
			state = pin_route(event, route_refresh(event), &pinned);
			if (!(state >> 32))
				break;
			target = &((const struct route *)arena_at(state >> 32))->first;
		}
		target = next_taker(target, done, arguments, state, caller);
	}
	if (unlikely(pinned))
		arena_unpin(pinned);
}

static __noinline void deliver_to_takers(struct wisp_event *event, const void *arguments, u64 state,
					 const void *caller)
{
	const struct route *route = arena_at(state >> 32);
	const struct target *target = next_taker(&route->first, SLOTS, arguments, state, caller);

	if (target)
		deliver_all(event, arguments, state, target, caller);
}

static void emit_filtered(struct wisp_event *event, const void *arguments, u64 state,
			  const void *caller);

/* With no filter, the first target takes it. */
static __noinline void emit_generally(struct wisp_event *event, const void *arguments, u64 state,
				      const void *caller)
{
	const struct route *route = arena_at(state >> 32);

	if ((s64)state < 0)
		emit_filtered(event, arguments, state, caller);
	else if (state >> 32)
		deliver_all(event, arguments, state, &route->first, caller);
}

static __noinline void emit_with_identity(struct wisp_event *event, const void *arguments,
					  u64 state, struct buffer *buffer,
					  const struct route *route)
{
	if (unlikely(!thread_knows_identity(state) ||
		     !write_quickly(buffer, state, route->number, true,
				    (u8 *)&thread.contexts + buffer->context_offset,
				    buffer->context_size, arguments, route->size)))
		emit_generally(event, arguments, state, NULL);
}

static __noinline void emit_bare(struct wisp_event *event, const void *arguments, u64 state,
				 struct buffer *buffer, const struct route *route)
{
	if (unlikely(!write_quickly(buffer, state, route->number, true, NULL, 0, arguments,
				    route->size)))
		emit_generally(event, arguments, state, NULL);
}

/* Says whether the record goes into its buffer as it stands, and if so sees to that. */
static __always_inline bool emit_directly(struct wisp_event *event, const void *arguments,
					  u64 state, const struct route *route)
{
	struct buffer *buffer = smp_load_acquire(&buffers[WISP_RINGS_RSEQ][route->first.slot]);

	if (unlikely(!buffer || !buffer->direct))
		return false;
	if (buffer->context_size)
		emit_with_identity(event, arguments, state, buffer, route);
	else
		emit_bare(event, arguments, state, buffer, route);
	return true;
}

static __noinline void emit_pinned(struct wisp_event *event, const void *arguments, u64 state,
				   const void *caller)
{
	struct region *pinned = NULL;

	if (!thread.mark)
		thread.mark = arena_find_mark();
	state = pin_route(event, state, &pinned);
	if (state >> 32)
		deliver_to_takers(event, arguments, state, caller);
	arena_unpin(pinned);
}

static __always_inline bool is_current(const struct wisp_event *event, u64 state)
{
	return READ_ONCE(*READ_ONCE(event->generation)) == (u32)state;
}

/* A signal handler finds the mark in use. */
static __noinline void emit_marked(struct wisp_event *event, const void *arguments, u64 state,
				   const void *caller)
{
	const struct route *route = arena_at(state >> 32);
	u32 *mark = thread.mark;

	if (unlikely(!mark || READ_ONCE(*mark)))
		return emit_pinned(event, arguments, state, caller);
	WRITE_ONCE(*mark, state);
	barrier();
	if (unlikely(!is_current(event, state)))
		emit_pinned(event, arguments, state, caller);
	else if (!route->direct_if_taken)
		deliver_to_takers(event, arguments, state, caller);
	else if (filter_passes(arena_at(route->first.binding), arguments, state, caller) &&
		 !emit_directly(event, arguments, state, route))
		deliver_all(event, arguments, state, &route->first, caller);
	smp_store_release(mark, 0);
}

/* The copy of the gate is whole if its generation is current afterwards. */
static __noinline void emit_filtered(struct wisp_event *event, const void *arguments, u64 state,
				     const void *caller)
{
	const struct route *route = arena_at(state >> 32);
	struct binding copy = { route->gate };

	smp_rmb();
	if (!copy.gate.rejected || unlikely(!is_current(event, state)) ||
	    !filter_rejects_at_once(&copy, arguments))
		emit_marked(event, arguments, state, caller);
}

/* Each case is a function of its own, so that none saves the registers that another needs. */
void emit(struct wisp_event *event, const void *arguments)
{
	u64 state = smp_load_acquire(&event->state);
	const struct route *route = arena_at(state >> 32);

	if (unlikely(!route->direct) && (s64)state < 0)
		emit_filtered(event, arguments, state, __builtin_return_address(0));
	else if (!route->direct || !emit_directly(event, arguments, state, route))
		emit_generally(event, arguments, state, __builtin_return_address(0));
}
