// SPDX-License-Identifier: MIT
/*
 * trace_next(): decodes each stream's events, and merges the streams with a heap by time. The fast
 * path decodes by the class's compiled steps (schema.h) and stays on one stream while that is the
 * earliest. Unusual headers and classes go through walk.h.
 */
#include "common/base/heap.h"
#include "reader/stream.h"
#include "reader/walk.h"

static inline u64 extend_time(u64 previous, u64 low, u64 mask)
{
	return previous + ((low - previous) & mask);
}

static u64 time_after(u64 previous, const struct walk_value *time)
{
	return time ? extend_time(previous, time->value, mask_of(time->type->bits)) : previous;
}

/* For a walked stream, returns an id of no class, which leads to decode_by_walking(). */
static __noinline const u8 *walk_header(struct stream *stream, u64 *id, u64 *cycles)
{
	const struct stream_class *class = stream->packet.class;
	struct ctf_walk walk;

	*id = NOT_GIVEN;
	*cycles = stream->cycles;
	if (class->is_walked)
		return stream->at;
	walk_start(&walk, class->schema, stream->event.packet, stream->at, stream->end);
	if (!walk_scope(&walk, SCOPE_EVENT_HEADER, class->event_header))
		return stream->end + 1;
	*id = walk_get(&walk, "id", class->first_id);
	*cycles = time_after(stream->cycles, walk_find_time(&walk));
	return walk_place(&walk);
}

/* May read into the slack past the packet's end. The caller checks the result. */
static __always_inline const u8 *decode_header(struct stream *stream, u64 *id, u64 *cycles)
{
	const struct header_plan *plan = &stream->plan;
	const u8 *at = stream->at;
	u64 word = load_word(at);

	if (unlikely(!plan->usable)) {
		u64 walked_id = 0, walked_cycles = 0;

		at = walk_header(stream, &walked_id, &walked_cycles);
		*id = walked_id;
		*cycles = walked_cycles;
		return at;
	}
	*id = word & plan->id_mask;
	if (likely(*id != plan->id_mask)) {
		*cycles = extend_time(stream->cycles, word >> plan->id_bits, plan->time_mask);
		return at + plan->short_size;
	}
	*id = load_word(at + plan->long_id_offset) & plan->long_id_mask;
	*cycles = load_word(at + plan->long_size - sizeof(u64));
	return at + plan->long_size;
}

static __noinline const u8 *walk_field(const struct event *event, const struct decode_step *step,
				       const u8 *at, const u8 *end)
{
	struct ctf_walk walk;

	walk_start(&walk, event->class->schema, event->packet, at, end);
	walk.event = event;
	walk.fields = step->field - event->class->fields.items;
	return walk_value(&walk, step->field->type) ? walk_place(&walk) : NULL;
}

/* Where the next part starts, or NULL if that is past @end. */
static __always_inline const u8 *
take_step(const struct event *event, const struct decode_step *step, const u8 *at, const u8 *end)
{
	u64 size;

	if (step->fixed > end - at)
		return NULL;
	at += step->fixed;
	if (step->kind == STEP_STRING) {
		at = memchr(at, 0, end - at);
		return at ? at + 1 : NULL;
	}
	if (step->kind == STEP_WALK)
		return walk_field(event, step, at, end);
	if (step->kind == STEP_ALIGN)
		size = (event->packet - at) & (step->unit - 1);
	else if (__builtin_mul_overflow(event_bits(event, step->field), step->unit, &size))
		return NULL;
	return size <= (u64)(end - at) ? at + size : NULL;
}

static __always_inline const u8 *find_parts(struct event *event, const u8 *at, const u8 *end)
{
	const struct event_class *class = event->class;

	event->part[0] = at;
	for (size_t i = 0; i < class->steps.count; i++) {
		at = take_step(event, &class->steps.items[i], at, end);
		if (unlikely(!at))
			return NULL;
		event->part[i + 1] = at;
	}
	return class->tail <= end - at ? at + class->tail : NULL;
}

static __noinline bool reject_event(struct stream *stream, const char *cause)
{
	stream_abandon_packet(stream, stream->at, cause);
	return false;
}

/*
 * Old LTTng and barectf may time an event just outside its packet, so allow up to a second. Time
 * must still not run backwards from one event to the next.
 */
static __noinline bool is_just_outside(const struct stream *stream, u64 cycles)
{
	const struct packet *packet = &stream->packet;
	u64 second = packet->class->frequency;

	if (packet->class->schema->is_wisp)
		return false;
	if (cycles >= stream->cycles)
		return cycles - stream->last_cycle <= second;
	return stream->at <= stream->event.packet + packet->header_size &&
	       stream->cycles - cycles <= second &&
	       (cycles >= stream->latest_cycles || stream->overlap.is_open);
}

static __always_inline bool time_fits(const struct stream *stream, u64 cycles)
{
	return likely(cycles >= stream->cycles && cycles <= stream->last_cycle) ||
	       is_just_outside(stream, cycles);
}

/* Metadata is written before the packets that need it, so reload it for an unknown id. */
static const struct event_class *find_class(struct stream *stream, u64 id)
{
	const struct stream_class *class = stream->packet.class;

	if (id >= class->by_id.count || !class->by_id.items[id])
		trace_reload_schema(stream->trace, stream_file(stream)->schema);
	return id < class->by_id.count ? class->by_id.items[id] : NULL;
}

/* A failed walk is no error if only the padding bits of the packet's last byte were left. */
static bool end_walk(struct stream *stream)
{
	if (stream->event.end_bit - stream->event.first_bit >= 8 || stream->cut_short)
		return reject_event(stream, NULL);
	stream->at = stream->end;
	return false;
}

static void move_past_walk(struct stream *stream, const struct ctf_walk *walk)
{
	const struct type *header = stream->packet.class->event_header;
	bool rounds_up = walk->at == walk->end || (header && header->align >= 8);

	stream->at = rounds_up ? walk_place(walk) : walk->base + walk->at / 8;
	stream->bit = rounds_up ? 0 : walk->at % 8;
}

static bool decode_again(struct stream *stream);

static __noinline bool decode_by_walking(struct stream *stream)
{
	struct event *event = &stream->event;
	const struct walk_value *time;
	struct ctf_walk walk;
	u64 cycles;

	event->first_bit = 8 * (stream->at - event->packet) + stream->bit;
	event->end_bit = min(stream->packet.content_bits, 8 * (u64)(stream->end - event->packet));
	if (!walk_event_header(&walk, stream->packet.class, event))
		return end_walk(stream);
	cycles = time_after(stream->cycles, walk_find_time(&walk));
	event->class = find_class(stream, walk_get(&walk, "id", stream->packet.class->first_id));
	if (!event->class)
		return reject_event(stream, "an event's id is not in the metadata");
	if (!event->class->is_walked)
		return decode_again(stream);
	if (!time_fits(stream, cycles))
		return reject_event(stream, "an event's time is outside its packet");
	walk.floor = walk.count;
	if (!walk_event_fields(
		    &walk, event,
		    (u64 *)text_reserve(&stream->numbers,
					event->class->fields.count * sizeof(u64) + EVENT_SLACK)) ||
	    walk.at == event->first_bit)
		return end_walk(stream);
	move_past_walk(stream, &walk);
	/* A payload field with the clock's low bits also advances the stream's clock. */
	time = walk_find_time(&walk);
	stream->cycles = time && time->type->clock && time->type->bits < 64 ?
				 time_after(cycles, time) :
				 cycles;
	event->time = cycles_to_time(cycles, stream->frequency, stream->origin);
	return true;
}

static __always_inline bool decode(struct stream *stream, bool may_walk)
{
	struct event *event = &stream->event;
	u64 id, cycles;
	const u8 *at = decode_header(stream, &id, &cycles);

	if (unlikely(at > stream->end))
		return reject_event(stream, NULL);
	event->class = likely(id < stream->class_count) ? stream->classes[id] : NULL;
	if (unlikely(!event->class))
		return may_walk ? decode_by_walking(stream) :
				  reject_event(stream, "an event's id is not in the metadata");
	if (unlikely(!time_fits(stream, cycles)))
		return reject_event(stream, "an event's time is outside its packet");
	at = find_parts(event, at, stream->end);
	if (unlikely(!at || at == stream->at))
		return reject_event(stream, NULL);
	stream->at = at;
	stream->cycles = cycles;
	event->time = cycles_to_time(cycles, stream->frequency, stream->origin);
	return true;
}

/* Retries the fast path after the metadata has been reloaded. */
static __noinline bool decode_again(struct stream *stream)
{
	return decode(stream, false);
}

u64 stream_peek(struct stream *stream)
{
	u64 id, cycles = 0;

	return decode_header(stream, &id, &cycles) <= stream->end ? cycles : stream->cycles;
}

static bool is_repeat(struct stream *stream)
{
	return (stream->overlap.is_open || stream->overlap.may_repeat) &&
	       overlap_is_duplicate(stream);
}

/* Decodes the next event into `event`. False if there is none, or none yet. */
static bool stream_advance(struct stream *stream)
{
	while (stream->at < stream->end || stream_next_packet(stream)) {
		if (!decode(stream, true) || is_repeat(stream))
			continue;
		holes_end_at(stream, stream->event.time);
		if (stream->event.time >= stream->trace->options.begin)
			return true;
	}
	holes_end_stream(stream);
	return false;
}

static inline bool comes_before(const struct stream *a, const struct stream *b)
{
	return a->event.time != b->event.time ? a->event.time < b->event.time :
						a->number < b->number;
}

static void sift_down(struct trace *trace)
{
	heap_sift_down(&trace->heap, comes_before);
}

static void dequeue_first(struct trace *trace)
{
	trace->heap.items[0]->queued = false;
	heap_pop(&trace->heap, comes_before);
}

static void queue_idle_streams(struct trace *trace)
{
	holes_start(trace);
	vector_for_each(stream, &trace->streams) {
		if ((*stream)->queued || !stream_advance(*stream))
			continue;
		heap_push(&trace->heap, *stream, comes_before);
		(*stream)->queued = true;
	}
	trace->started = true;
}

static bool is_settled(const struct stream *stream)
{
	return stream->next_offset <= stream_file(stream)->settled_size;
}

/* Returns the earliest stream's event, and works out how long that stream stays earliest. */
static const struct event *first_event(struct trace *trace)
{
	struct stream **heap = trace->heap.items, *first = trace->heap.count ? heap[0] : NULL;
	u64 until = trace->options.end;

	trace->current = NULL;
	trace->stopped = first && first->event.time > until;
	if (!first || trace->stopped || (trace->options.follow_margin && !is_settled(first))) {
		progress_end(&trace->progress);
		return NULL;
	}
	for (size_t i = 1; i < min(trace->heap.count, 3); i++)
		until = min(until, heap[i]->event.time - 1);
	trace->current = first;
	trace->run_until = trace->options.follow_margin ? 0 : until;
	if (trace->latest_time) {
		first->event.late = first->event.time < trace->latest_time;
		trace->latest_time = max(trace->latest_time, first->event.time);
		trace->run_until = 0;
	}
	return &first->event;
}

static __noinline const struct event *next_slowly(struct trace *trace)
{
	if (trace->current && stream_advance(trace->current))
		sift_down(trace);
	else if (trace->current)
		dequeue_first(trace);
	if (!trace->started)
		queue_idle_streams(trace);
	return first_event(trace);
}

const struct event *trace_next(struct trace *trace)
{
	struct stream *stream = trace->current;

	if (unlikely(!stream || (uintptr_t)stream->at >= stream->quick_end ||
		     !decode(stream, true)))
		return next_slowly(trace);
	if (likely(stream->event.time <= trace->run_until))
		return &stream->event;
	sift_down(trace);
	return first_event(trace);
}
