// SPDX-License-Identifier: MIT
/*
 * The probe path. Nearly every event is a short record that fits the sub-buffer under the head,
 * and takes the quick path: plain loads, the clock, and one sequence. All else is in write.c.
 */
#include "ust/emit.h"

#include "core/ring_write.h"
#include "ust/clock.h"
#include "ust/filter.h"
#include "ust/system.h"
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

static struct piece lay_out_contexts(const struct buffer *buffer, u8 *scratch, u32 generation,
				     const void *caller)
{
	u64 wanted = buffer->channel.contexts;
	u8 *at = scratch;

	if (wanted)
		thread_update(wanted, generation, caller);
	if (buffer->contexts_sliced)
		return (struct piece){ (u8 *)&thread.contexts + buffer->context_offset,
				       buffer->context_size };
	for (; wanted; wanted &= wanted - 1) {
		const struct wisp_context *context = wisp_context(__builtin_ctzll(wanted));

		memcpy(at, (u8 *)&thread.contexts + context->offset, WISP_PROCNAME_SIZE);
		at += context->size;
	}
	return (struct piece){ scratch, at - scratch };
}

static int deliver(u32 slot, struct record *record, u32 generation, const void *caller)
{
	struct buffer *buffer = smp_load_acquire(&buffers[WISP_RINGS_RSEQ][slot]);
	u8 scratch[sizeof(struct wisp_context_values) + WISP_PROCNAME_SIZE];
	struct piece *contexts = &record->pieces[PIECE_CONTEXTS], *fields = contexts + 1;

	if (unlikely(!buffer)) {
		if (process_generation() != generation)
			return -ESTALE;
		process_lose(slot, system_sealed ? -EPERM : -ENOMEM);
		return 0;
	}
	*contexts = lay_out_contexts(buffer, scratch, generation, caller);
	if (record->end == fields + 1 && fields->size <= QUICK_BYTES_MAX &&
	    write_quickly(buffer, generation, record->number, buffer->channel.cycles,
			  contexts->from, contexts->size, fields->from, fields->size))
		return 0;
	return write_carefully(buffer, record, generation);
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

/*
 * If the rules change half-way, this goes on under the new ones with the slots that remain, so
 * a channel that is in both gets the event exactly once.
 */
static __noinline void deliver_all(struct wisp_event *event, const void *arguments, u64 state,
				   const struct target *target, const void *caller)
{
	struct record record;
	u32 done = SLOTS;

	record_gather(&record, arena_at(state >> 32), arguments);
	while (target) {
		if (!deliver(target->slot, &record, state, caller)) {
			done = target->slot;
			target = next_target(target);
		} else {
			state = route_refresh(event);
			if (!(state >> 32))
				return;
			target = &((const struct route *)arena_at(state >> 32))->first;
		}
		target = next_taker(target, done, arguments, state, caller);
	}
}

static __noinline void emit_generally(struct wisp_event *event, const void *arguments, u64 state,
				      const void *caller)
{
	const struct route *route = arena_at(state >> 32);
	const struct target *target = next_taker(&route->first, SLOTS, arguments, state, caller);

	if (target)
		deliver_all(event, arguments, state, target, caller);
}

static __noinline void emit_filtered(struct wisp_event *event, const void *arguments, u64 state,
				     const void *caller)
{
	const struct route *route = arena_at(state >> 32);

	if (!filter_rejects_at_once(arena_at(route->first.binding), arguments))
		emit_generally(event, arguments, state, caller);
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

/* Each case is a function of its own, so that none saves the registers that another needs. */
void emit(struct wisp_event *event, const void *arguments)
{
	u64 state = smp_load_acquire(&event->state);
	const struct route *route = arena_at(state >> 32);
	struct buffer *buffer = smp_load_acquire(&buffers[WISP_RINGS_RSEQ][route->first.slot]);

	if (likely(route->direct && buffer && buffer->direct)) {
		if (buffer->context_size)
			emit_with_identity(event, arguments, state, buffer, route);
		else
			emit_bare(event, arguments, state, buffer, route);
	} else if (route->first.binding && !route->first.next) {
		emit_filtered(event, arguments, state, __builtin_return_address(0));
	} else if (state >> 32) {
		emit_generally(event, arguments, state, __builtin_return_address(0));
	}
}
