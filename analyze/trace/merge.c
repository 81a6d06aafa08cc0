// SPDX-License-Identifier: MIT
/* The hot loop: decode one stream's next event, and keep the streams in a heap by time. */
#include "analyze/progress.h"
#include "analyze/trace/stream.h"
#include "analyze/trace/walk.h"

static inline u64 extend_time(u64 previous, u64 low, u64 mask)
{
	return previous + ((low - previous) & mask);
}

static __noinline const u8 *walk_header(struct stream *stream, u64 *id, u64 *cycles)
{
	const struct walk_number *time;
	struct walk walk;

	walk_start(&walk, stream->packet_file->schema, stream->event.packet, stream->at,
		   stream->end);
	if (!walk_value(&walk, NULL, stream->packet.class->event_header))
		return stream->end + 1;
	*id = walk_get(&walk, "id", 0);
	time = walk_find_time(&walk);
	*cycles =
		time ? extend_time(stream->cycles, time->value, ~0ULL >> (64 - time->type->bits)) :
		       stream->cycles;
	return walk_place(&walk);
}

/* The header may pass the end, into the slack; the caller checks. */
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

static __noinline const u8 *walk_field(const struct event *event, const struct step *step,
				       const u8 *at, const u8 *end)
{
	struct walk walk;

	walk_start(&walk, event->class->schema, event->packet, at, end);
	walk.event = event;
	walk.fields = step->field - event->class->fields.items;
	return walk_value(&walk, NULL, step->field->type) ? walk_place(&walk) : NULL;
}

/* Where the next part starts, or NULL if that is past @end. */
static __always_inline const u8 *take_step(const struct event *event, const struct step *step,
					   const u8 *at, const u8 *end)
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

/* Metadata reaches the disk before the packets that need it, so it may have grown. */
static __noinline const struct event_class *find_new_class(struct stream *stream, u64 id)
{
	trace_reload_schema(stream->trace, stream_file(stream)->schema);
	return id < stream->class_count ? stream->classes[id] : NULL;
}

static __noinline bool refuse_event(struct stream *stream, const char *cause)
{
	stream_abandon_packet(stream, stream->at, cause);
	return false;
}

static __always_inline bool decode(struct stream *stream)
{
	struct event *event = &stream->event;
	u64 id, cycles;
	const u8 *at = decode_header(stream, &id, &cycles);

	if (unlikely(at > stream->end))
		return refuse_event(stream, NULL);
	event->class = likely(id < stream->class_count) ? stream->classes[id] : NULL;
	if (unlikely(!event->class) && !(event->class = find_new_class(stream, id)))
		return refuse_event(stream, "an event's id is not in the metadata");
	if (unlikely(cycles < stream->cycles || cycles > stream->last_cycle))
		return refuse_event(stream, "an event's time is outside its packet");
	at = find_parts(event, at, stream->end);
	if (unlikely(!at || at == stream->at))
		return refuse_event(stream, NULL);
	stream->at = at;
	stream->cycles = cycles;
	event->time = cycles_to_time(cycles, stream->frequency, stream->origin);
	return true;
}

u64 stream_peek(struct stream *stream)
{
	u64 id, cycles = 0;

	return decode_header(stream, &id, &cycles) <= stream->end ? cycles : stream->cycles;
}

static bool is_repeat(struct stream *stream)
{
	return (stream->seam.is_open || stream->seam.watches) && seam_repeats(stream);
}

/* Decodes the next event into `event`. False if there is none, or none yet. */
static bool stream_advance(struct stream *stream)
{
	while (stream->at < stream->end || stream_next_packet(stream)) {
		if (!decode(stream) || is_repeat(stream))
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
	struct stream **heap = trace->heap.items, *sinking = heap[0];
	size_t count = trace->heap.count, at = 0;

	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count && comes_before(heap[child + 1], heap[child]);
		if (!comes_before(heap[child], sinking))
			break;
		heap[at] = heap[child];
	}
	heap[at] = sinking;
}

static void enqueue(struct trace *trace, struct stream *stream)
{
	size_t at = vector_add(&trace->heap) - trace->heap.items;
	struct stream **heap = trace->heap.items;

	for (; at && comes_before(stream, heap[(at - 1) / 2]); at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	heap[at] = stream;
	stream->queued = true;
}

static void dequeue_first(struct trace *trace)
{
	trace->heap.items[0]->queued = false;
	trace->heap.items[0] = trace->heap.items[--trace->heap.count];
	sift_down(trace);
}

static void wake_streams(struct trace *trace)
{
	holes_start(trace);
	vector_for_each(stream, &trace->streams)
		if (!(*stream)->queued && stream_advance(*stream))
			enqueue(trace, *stream);
	trace->started = true;
}

static bool is_ripe(const struct stream *stream)
{
	return stream->next_offset <= stream_file(stream)->ripe_size;
}

/* Gives the first stream's event, and works out how long that stream stays first. */
static const struct event *give_first(struct trace *trace)
{
	struct stream **heap = trace->heap.items, *first = trace->heap.count ? heap[0] : NULL;
	u64 until = trace->options.end;

	trace->current = NULL;
	trace->stopped = first && first->event.time > until;
	if (!first || trace->stopped || (trace->options.follow_margin && !is_ripe(first))) {
		progress_end(trace->progress);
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
		wake_streams(trace);
	return give_first(trace);
}

const struct event *trace_next(struct trace *trace)
{
	struct stream *stream = trace->current;

	if (unlikely(!stream || (uintptr_t)stream->at >= stream->quick_end || !decode(stream)))
		return next_slowly(trace);
	if (likely(stream->event.time <= trace->run_until))
		return &stream->event;
	sift_down(trace);
	return give_first(trace);
}
