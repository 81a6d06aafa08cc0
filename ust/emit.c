// SPDX-License-Identifier: MIT
/*
 * The probe path. Nearly every event is a short record that fits the sub-buffer under the head,
 * and takes the fast path: plain loads, the clock, and one rseq sequence. All else is in write.c.
 */
#include "ust/emit.h"

#include "core/ring_write.h"
#include "ust/clock.h"
#include "ust/count.h"
#include "ust/filter.h"
#include "ust/seccomp.h"
#include "ust/thread.h"
#include "ust/write.h"

#define FAST_BYTES_MAX 1024 /* of fields; with any contexts, far less than a sub-buffer */

/*
 * The buffer may be retired or reused under this. All that it then reads is still mapped, and
 * the sequence finds that the generation has moved.
 *
 * The order matters more than the number of instructions. Every load comes before the clock, so
 * that the chain from the CPU's number to the head overlaps with reading the counter. With the
 * clock first, a version in assembly had a third fewer instructions and took up to 25% longer.
 */
static __always_inline bool write_fast(struct mapped_buffer *buffer, u32 generation, u32 number,
				       bool cycles, const void *context, u32 context_size,
				       const void *fields, u32 size)
{
	struct commit commit = { .rseq = thread.rseq, .generation = generation };
	u64 whole = WISP_SHORT_HEADER_SIZE + context_size + size, now;
	u64 id = READ_ONCE(buffer->ids[number]);
	struct wisp_plan plan;
	struct ring_handle *handle;

	if (unlikely(!commit.rseq || !id))
		return false;
	commit.cpu = READ_ONCE(commit.rseq->cpu_id);
	if (unlikely(commit.cpu >= buffer->geometry.cpus))
		return false;
	handle = &buffer->handles[commit.cpu];
	commit.ring = smp_load_acquire(&handle->ring);
	if (unlikely(!commit.ring))
		return false;
	wisp_plan_load(&plan, commit.ring);
	if (unlikely(!within_limit(buffer, READ_ONCE(handle->limit), plan.last.head,
				   plan.last.head + whole)))
		return false;
	now = clock_of_channel(&buffer->channel, cycles);
	if (unlikely((now - plan.last.time) >> WISP_SHORT_TIME_BITS))
		return false;
	commit.count = plan.count;
	commit.current_generation = buffer->generation;
	return arch_commit_fast(&commit, handle->data + (plan.last.head & buffer->data_mask),
				wisp_short_header(0, now) + id - 1, context, context_size, fields,
				size, ((struct wisp_mark){ plan.last.head + whole, now }));
}

static __always_inline struct record_piece pack_contexts(u8 *scratch, u64 wanted,
							 const struct wisp_context_values *values)
{
	u8 *at = scratch;

	for (; wanted; wanted &= wanted - 1) {
		const struct wisp_context *context = wisp_context(__builtin_ctzll(wanted));

		memcpy(at, (u8 *)values + context->offset, WISP_COMM_SIZE);
		at += context->size;
	}
	return (struct record_piece){ scratch, at - scratch };
}

static __noinline struct record_piece pack_fresh_contexts(u8 *scratch, u64 wanted,
							  const void *caller)
{
	struct {
		struct wisp_context_values values;
		u8 slack[WISP_COMM_SIZE];
	} fresh;

	thread_read_contexts_into(&fresh.values, wanted, caller);
	return pack_contexts(scratch, wanted, &fresh.values);
}

static __always_inline struct record_piece lay_out_contexts(const struct mapped_buffer *buffer,
							    u8 *scratch, u32 generation,
							    const void *caller)
{
	u64 wanted = buffer->contexts;

	if (wanted && unlikely(!thread_knows(wanted, generation))) {
		if (thread.cloned)
			return pack_fresh_contexts(scratch, wanted, caller);
		thread_read_contexts(wanted, generation, caller);
	}
	if (buffer->contexts_sliced)
		return (struct record_piece){ (u8 *)&thread.contexts + buffer->context_offset,
					      buffer->context_size };
	return pack_contexts(scratch, wanted, &thread.contexts);
}

static __noinline int write_with_checked_contexts(struct mapped_buffer *buffer,
						  struct staged_record *record, u8 *scratch,
						  u32 generation, const void *caller)
{
	thread.known &= ~CHANGING_CONTEXTS;
	record->pieces[PIECE_CONTEXTS] = lay_out_contexts(buffer, scratch, generation, caller);
	record->contexts_checked = true;
	return write_slow(buffer, record, generation);
}

static int deliver(u32 slot, struct staged_record *record, u32 generation, const void *caller)
{
	struct mapped_buffer *buffer = smp_load_acquire(&buffers[WISP_RINGS_RSEQ][slot]);
	u8 scratch[sizeof(struct wisp_context_values) + WISP_COMM_SIZE];
	struct record_piece *contexts = &record->pieces[PIECE_CONTEXTS], *fields = contexts + 1;
	int error;

	if (unlikely(!buffer)) {
		if (process_generation() != generation)
			return -ESTALE;
		process_lose(slot, seccomp_allows_all_needed(NULL) ? -ENOMEM : -EPERM);
		return 0;
	}
	*contexts = lay_out_contexts(buffer, scratch, generation, caller);
	if (record->end == fields + 1 && fields->size <= FAST_BYTES_MAX &&
	    write_fast(buffer, generation, record->number, buffer->channel.cycles, contexts->from,
		       contexts->size, fields->from, fields->size))
		return 0;
	error = write_slow(buffer, record, generation);
	if (error == -EKEYEXPIRED)
		return write_with_checked_contexts(buffer, record, scratch, generation, caller);
	return error;
}

static __always_inline const struct route_target *next_target(const struct route_target *target)
{
	return target->next ? arena_at(target->next) : NULL;
}

/* The first target from this one on that is below @done in order, and takes the event. */
static __always_inline const struct route_target *next_match(const struct route_target *target,
							     u32 done, const void *arguments,
							     u32 generation, const void *caller)
{
	for (; target; target = next_target(target))
		if (route_order(target) < done &&
		    (!target->binding ||
		     filter_passes(arena_at(target->binding), arguments, generation, caller)))
			break;
	return target;
}

/* Refreshes the route until it is current and held by *@pinned. Returns the event's state. */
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
				   const struct route_target *target, const void *caller)
{
	struct region *pinned = NULL;
	struct staged_record record;
	bool gathered = false;
	u32 done = ~0U;

	while (target) {
		const struct event_route *route = arena_at(state >> 32);

		if (!gathered && !target->count)
			record_gather(&record, route, arguments);
		gathered = !target->count;
		if (!(target->count ? count_slow(route, target, arguments, &record, state, caller) :
				      deliver(target->slot, &record, state, caller))) {
			done = route_order(target);
			target = next_target(target);
		} else {
			state = pin_route(event, route_refresh(event), &pinned);
			if (!(state >> 32))
				break;
			target = &((const struct event_route *)arena_at(state >> 32))->first;
		}
		target = next_match(target, done, arguments, state, caller);
	}
	if (unlikely(pinned))
		arena_unpin(pinned);
}

static __noinline void deliver_to_matches(struct wisp_event *event, const void *arguments,
					  u64 state, const void *caller)
{
	const struct event_route *route = arena_at(state >> 32);
	const struct route_target *target =
		next_match(&route->first, ~0U, arguments, state, caller);

	if (target)
		deliver_all(event, arguments, state, target, caller);
}

static void emit_filtered(struct wisp_event *event, const void *arguments, u64 state,
			  const void *caller);

/* With no filter, the first target takes it. */
static __noinline void emit_generally(struct wisp_event *event, const void *arguments, u64 state,
				      const void *caller)
{
	const struct event_route *route = arena_at(state >> 32);

	if ((s64)state < 0)
		emit_filtered(event, arguments, state, caller);
	else if (state >> 32 && !(route->counts_alone && count_fast(route, arguments, state)))
		deliver_all(event, arguments, state, &route->first, caller);
}

/* The fast path has no register to spare for the state, so this loads it again. */
static __noinline void emit_after_all(struct wisp_event *event, const void *arguments)
{
	emit_generally(event, arguments, smp_load_acquire(&event->state), NULL);
}

static __noinline void emit_with_identity(struct wisp_event *event, const void *arguments,
					  u32 generation, struct mapped_buffer *buffer,
					  const struct event_route *route)
{
	/* Not 0, though the compiler cannot know. */
	u32 context_size = buffer->context_size ?: 1;

	if (unlikely(!thread_knows_identity(generation) ||
		     !write_fast(buffer, generation, route->number, true,
				 (u8 *)&thread.contexts + buffer->context_offset, context_size,
				 arguments, route->size)))
		emit_after_all(event, arguments);
}

static __noinline void emit_bare(struct wisp_event *event, const void *arguments, u32 generation,
				 struct mapped_buffer *buffer, const struct event_route *route)
{
	if (unlikely(!write_fast(buffer, generation, route->number, true, NULL, 0, arguments,
				 route->size)))
		emit_after_all(event, arguments);
}

/* Records the event if its buffer allows the fast path, and says whether it did. */
static __always_inline bool emit_directly(struct wisp_event *event, const void *arguments,
					  u64 state, const struct event_route *route)
{
	struct mapped_buffer *buffer =
		smp_load_acquire(&buffers[WISP_RINGS_RSEQ][route->first.slot]);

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

	if (!thread.hazard)
		thread.hazard = arena_find_hazard();
	state = pin_route(event, state, &pinned);
	if (state >> 32)
		deliver_to_matches(event, arguments, state, caller);
	arena_unpin(pinned);
}

static __always_inline bool is_current(const struct wisp_event *event, u64 state)
{
	return READ_ONCE(*READ_ONCE(event->generation)) == (u32)state;
}

/* In a signal handler, the thread's hazard may be in use. It then takes a pin instead. */
static __noinline void emit_with_hazard(struct wisp_event *event, const void *arguments, u64 state,
					const void *caller)
{
	const struct event_route *route = arena_at(state >> 32);
	u32 *hazard = thread.hazard;

	if (unlikely(!hazard || READ_ONCE(*hazard)))
		return emit_pinned(event, arguments, state, caller);
	WRITE_ONCE(*hazard, state);
	barrier();
	if (unlikely(!is_current(event, state)))
		emit_pinned(event, arguments, state, caller);
	else if (!route->direct_if_taken)
		deliver_to_matches(event, arguments, state, caller);
	else if (filter_passes(arena_at(route->first.binding), arguments, state, caller) &&
		 !emit_directly(event, arguments, state, route))
		deliver_all(event, arguments, state, &route->first, caller);
	smp_store_release(hazard, 0);
}

/* The precheck is copied from a bank that is not held, so the generation is checked afterwards. */
static __noinline void emit_filtered(struct wisp_event *event, const void *arguments, u64 state,
				     const void *caller)
{
	const struct event_route *route = arena_at(state >> 32);
	struct filter_binding copy = { route->precheck };

	smp_rmb();
	if (!copy.precheck.rejected || unlikely(!is_current(event, state)) ||
	    !filter_rejects_at_once(&copy, arguments))
		emit_with_hazard(event, arguments, state, caller);
}

/* Each case is a function of its own, so that none saves the registers that another needs. */
void emit(struct wisp_event *event, const void *arguments)
{
	u64 state = smp_load_acquire(&event->state);
	const struct event_route *route = arena_at(state >> 32);

	if (unlikely(!route->direct) && (s64)state < 0)
		emit_filtered(event, arguments, state, __builtin_return_address(0));
	else if (!route->direct || !emit_directly(event, arguments, state, route))
		emit_generally(event, arguments, state, __builtin_return_address(0));
}
