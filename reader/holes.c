// SPDX-License-Identifier: MIT
/*
 * Derives holes from packet headers. In wisp's traces, a packet's begin time is that of the ring's
 * previous record. Other tracers set it at or just before the packet's first event:
 *
 *	         e e e ]                   e e e ]
 *	wisp:          [------ lost ------>
 *	others:        |-- sequence jump -[
 *	               |--------- lost --------->|
 */
#include "reader/stream.h"

/* The first ring's loss stream also counts losses of no ring, or of a ring without a stream. */
static bool is_first_of_losses(const struct schema *schema, const struct packet *packet)
{
	return schema->is_wisp && (u32)packet->instance == STREAM_OF_LOSSES;
}

static u64 span_begin(const struct trace *trace)
{
	return max(trace->options.span_begin, trace->options.begin);
}

static bool touches_span(const struct trace *trace, const struct trace_hole *hole)
{
	return hole->begin <= min(trace->options.span_end ?: NOT_GIVEN, trace->options.end) &&
	       (hole->begin >= span_begin(trace) || hole->end > span_begin(trace));
}

static void keep(struct trace *trace, const struct trace_hole *hole)
{
	if (trace->options.keeps_holes)
		*pool_vector_add(&trace->pool, &trace->new_holes) = *hole;
}

/* A count cannot be split, so the span in which a loss begins gets it, and later ones a gap. */
static void count(struct trace *trace, struct trace_hole hole)
{
	if (!touches_span(trace, &hole))
		return;
	if (hole.begin < span_begin(trace)) {
		hole.kind = HOLE_GAP;
		hole.events = 0;
	}
	trace->lost += hole.events;
	trace->gaps += hole.kind == HOLE_GAP;
	if (trace->losses.count < TRACE_NOTES_MAX)
		*pool_vector_add(&trace->pool, &trace->losses) = hole;
}

static struct trace_hole hole_in(const struct stream *stream, const struct packet *packet,
				 enum hole_kind kind, u64 begin, u64 end)
{
	return (struct trace_hole){ .begin = begin,
				    .end = max(begin, end),
				    .cpu = packet->class ? packet->cpu : ALL_CPUS,
				    .kind = kind,
				    .schema = stream_file(stream)->schema,
				    .stream = packet->class };
}

/* Whether another snapshot had this hole. snapshot_losses_take() handles a ring's own count. */
static bool is_repeat(const struct stream *stream, const struct packet *packet,
		      const struct trace_hole *hole)
{
	return (hole->kind == HOLE_GAP ||
		(hole->kind == HOLE_LOSS && !snapshot_losses_apply(packet))) &&
	       snapshot_losses_is_repeat(stream_file(stream), packet, hole);
}

static void note(struct stream *stream, const struct packet *packet, struct trace_hole hole)
{
	if (is_repeat(stream, packet, &hole))
		return;
	if (hole.kind == HOLE_LOSS || hole.kind == HOLE_GAP)
		count(stream->trace, hole);
	if (is_first_of_losses(hole.schema, packet))
		hole.cpu = ALL_CPUS;
	keep(stream->trace, &hole);
}

/*
 * Finds when the rings were created: wisp opens the first ring's loss stream at that time. Version
 * 1.0.0 has no loss streams, and opens the ring's only stream.
 */
void holes_note_first_packet(const struct schema *schema, const struct packet *packet)
{
	struct stream_class *class = schema_stream(schema, packet->class->id);

	if (schema->is_wisp && !((u32)packet->instance & ~STREAM_OF_LOSSES) && !packet->sequence &&
	    packet->begin)
		class->opened = min(class->opened ?: packet->begin, packet->begin);
}

/* In wisp's traces, a ring's very first packet begins when the rings were created. */
static bool had_earlier_events(const struct schema *schema, const struct packet *packet)
{
	if (packet_is_of_losses(schema, packet))
		return false;
	if (packet->sequence && packet->sequence != NOT_GIVEN)
		return true;
	return schema->is_wisp && packet->begin > packet->class->opened;
}

static void end_loss(struct stream *stream, u64 time)
{
	if (!stream->in_loss)
		return;
	stream->loss.end = min(stream->loss.end, max(stream->loss.begin, time));
	note(stream, &stream->packet, stream->loss);
	stream->in_loss = false;
}

/* The loss lasts until the next event. 1.0.0 may add to it in empty packets before that. */
static void await_event(struct stream *stream, struct trace_hole loss)
{
	if (stream->in_loss) {
		loss.begin = stream->loss.begin;
		loss.events += stream->loss.events;
		loss.kind = loss.events ? HOLE_LOSS : loss.kind;
	}
	loss.end = NOT_GIVEN;
	stream->loss = loss;
	stream->in_loss = true;
}

/* Returns whether @packet reports a loss, and stores the number of lost events in @events. */
static bool read_count(const struct stream *stream, struct packet *packet, u64 *events)
{
	const struct stream_file *file = stream_file(stream), *before = stream->packet_file;
	/* In the first packet of a snapshot or chunk, the count covers earlier times. */
	u64 counted = packet->sequence ? packet->discarded : 0;

	if (snapshot_losses_apply(packet))
		return snapshot_losses_take(file, packet, events) &&
		       (*events || !before || packet->begin >= stream->overlap.covered);
	if (before && (before->schema == file->schema || files_share_uuid(before, file)))
		counted = stream->packet.discarded;
	*events = (packet->discarded - counted) & packet->discarded_mask;
	if (*events <= packet->discarded_mask / 2)
		return *events;
	/* LTTng's count can decrease. Keep the old value, so that no loss is counted twice. */
	packet->discarded = counted;
	return false;
}

/* A loss that another snapshot counted is still a hole here, as its times may differ. */
static void take_count(struct stream *stream, struct packet *packet, u64 begin, u64 end)
{
	struct trace_hole loss = hole_in(stream, packet, HOLE_LOSS, begin, end);

	if (read_count(stream, packet, &loss.events)) {
		loss.kind = loss.events ? HOLE_LOSS : HOLE_UNWRITTEN;
		if (loss.schema->is_wisp && !packet_is_of_losses(loss.schema, packet))
			await_event(stream, loss);
		else
			note(stream, packet, loss);
	}
	if (!packet_is_empty(packet))
		stream->loss.end = min(stream->loss.end, max(stream->loss.begin, end));
}

static bool skips_packets(const struct stream *stream, const struct packet *packet)
{
	if (stream->overlap.is_open && packet->end <= stream->overlap.covered)
		return false;
	return packet->sequence > stream->packet.sequence &&
	       packet->sequence - stream->packet.sequence > 1;
}

/* For the first packet of the next sub-trace. LTTng's sequence numbers run across them. */
static bool leaves_time_uncovered(const struct stream *stream, const struct packet *packet)
{
	const struct schema *schema = stream_file(stream)->schema;

	if (packet->begin <= stream->overlap.covered || packet_is_of_losses(schema, packet))
		return false;
	return schema->is_wisp || packet->sequence != stream->packet.sequence + 1;
}

/* 1.0.0 opens the first ring's stream before it knows what has been overwritten. */
static bool follows_empty_first_packet(const struct stream *stream, const struct packet *packet)
{
	const struct schema *schema = stream_file(stream)->schema;
	/* Where a file was split, the packets' times are about a nanosecond apart. */
	u64 slack = schema->frequency / SECOND + 2;

	return schema->is_wisp && packet_is_empty(&stream->packet) && !packet_is_empty(packet) &&
	       packet->begin > stream->overlap.covered + slack;
}

void holes_take_packet(struct stream *stream, struct packet *packet)
{
	const struct stream_file *before = stream->packet_file;
	const struct schema *schema = stream_file(stream)->schema;
	u64 begin = class_time(packet->class, packet->begin);
	u64 end = packet->end == NOT_GIVEN ? NOT_GIVEN : class_time(packet->class, packet->end);
	u64 since = before ? class_time(packet->class,
					max(stream->overlap.covered, stream->latest_cycles)) :
			     begin;

	if (stream->loss.end != NOT_GIVEN)
		end_loss(stream, NOT_GIVEN);
	if (!before) {
		u64 opened = packet->class->opened ?
				     class_time(packet->class, packet->class->opened) :
				     0;

		if (had_earlier_events(schema, packet))
			note(stream, packet,
			     hole_in(stream, packet, HOLE_UNWRITTEN, opened, begin));
	} else if (before->schema == schema && skips_packets(stream, packet)) {
		note(stream, packet,
		     hole_in(stream, packet, HOLE_GAP, since,
			     packet_is_of_losses(schema, packet) ? end : begin));
	} else if (before->schema == schema ? follows_empty_first_packet(stream, packet) :
					      leaves_time_uncovered(stream, packet)) {
		bool is_numbered = !schema->is_wisp && skips_packets(stream, packet);

		note(stream, packet,
		     hole_in(stream, packet, is_numbered ? HOLE_GAP : HOLE_UNWRITTEN, since,
			     begin));
	}
	take_count(stream, packet, since, end);
}

/* The time of the last good event or, if the stream has had none, of its last packet. */
static u64 read_until(const struct stream *stream)
{
	u64 cycles = max(stream->cycles, stream->latest_cycles);

	if (cycles)
		return cycles_to_time(cycles, stream->frequency, stream->origin);
	if (!stream->packet.class || !packet_is_empty(&stream->packet))
		return 0;
	return class_time(stream->packet.class, stream->packet.begin);
}

void stream_note_damage(struct stream *stream, u64 offset, const char *cause)
{
	if (cause)
		trace_note_damage(stream->trace, stream_file(stream)->path, offset, cause);
	if (!stream->in_damage)
		stream->damage_begin = read_until(stream);
	stream->in_damage = true;
}

void holes_end_at(struct stream *stream, u64 time)
{
	end_loss(stream, time);
	if (stream->in_damage)
		note(stream, &stream->packet,
		     hole_in(stream, &stream->packet, HOLE_DAMAGE, stream->damage_begin, time));
	stream->in_damage = false;
}

void holes_end_stream(struct stream *stream)
{
	const struct schema *schema = stream_file(stream)->schema;
	struct trace *trace = stream->trace;
	struct trace_hole rest;

	if (trace->options.follow_margin || stream->ended)
		return;
	stream->ended = true;
	holes_end_at(stream, NOT_GIVEN);
	if (!schema->unfinished ||
	    (stream->packet.class && packet_is_of_losses(schema, &stream->packet)))
		return;
	rest = hole_in(stream, &stream->packet, HOLE_UNWRITTEN, read_until(stream), NOT_GIVEN);
	keep(trace, &rest);
	if (trace->cut_off_pending && touches_span(trace, &rest)) {
		trace->cut_off_pending = false;
		trace->gaps++;
	}
}

void holes_note_unbounded(struct trace *trace, const struct schema *schema, enum hole_kind kind)
{
	struct trace_hole hole = {
		.end = NOT_GIVEN, .cpu = ALL_CPUS, .kind = kind, .schema = schema
	};

	if (trace->options_are_final)
		keep(trace, &hole);
	else
		*pool_vector_add(&trace->pool, &trace->new_holes) = hole;
}

void holes_start(struct trace *trace)
{
	if (trace->options_are_final)
		return;
	trace->options_are_final = true;
	if (!trace->options.keeps_holes)
		trace->new_holes.count = 0;
	trace->cut_off_pending = trace->cut_off && trace->options.span_end;
	trace->gaps -= trace->cut_off_pending;
}
