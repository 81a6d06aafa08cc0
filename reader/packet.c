// SPDX-License-Identifier: MIT
/* Moves a stream from packet to packet: parses headers, seeks, and resyncs after damage. */
#include "common/base/error.h"
#include "reader/stream.h"
#include "reader/walk.h"

#define PACKET_HEADER_MAX (64 * KIB)
#define SEARCH_STEP MIB

static void take_context(struct packet *packet, const struct ctf_walk *walk, u64 left)
{
	const struct walk_value *discarded = walk_find(walk, "events_discarded");
	u64 packet_bits = walk_get(walk, "packet_size", walk_get(walk, "content_size", 8 * left));

	packet->header_bits = walk->at;
	packet->content_bits = walk_get(walk, "content_size", packet_bits);
	packet->header_size = walk_place(walk) - walk->base;
	packet->size = packet_bits / 8;
	packet->content_size = packet->content_bits / 8 + !!(packet->content_bits % 8);
	packet->begin = walk_get(walk, "timestamp_begin", 0);
	/* A tracer that crashed leaves the end at zero. */
	packet->end = walk_get(walk, "timestamp_end", 0) ?: NOT_GIVEN;
	if (packet->class->packet_times_differ) {
		packet->begin = 0;
		packet->end = NOT_GIVEN;
	}
	packet->sequence = walk_get(walk, "packet_seq_num", NOT_GIVEN);
	packet->cpu = walk_get(walk, "cpu_id", 0);
	packet->discarded = discarded ? discarded->value : 0;
	packet->discarded_mask = discarded ? mask_of(discarded->type->bits) : 0;
}

/* Only wisp compresses packets, so a header of another size is damaged. */
static bool is_compressed(const struct packet *packet)
{
	return packet->content_size > packet->size && packet->size > packet->header_size &&
	       packet->header_size == sizeof(struct ctf_packet_header);
}

int packet_read(struct trace *trace, struct window *window, const struct stream_file *file,
		u64 offset, struct packet *packet)
{
	u64 left = file->size - offset, size = min(left, PACKET_HEADER_MAX), id;
	const u8 *bytes = window_view(window, file, offset, size);
	struct schema *schema = file->schema;
	struct ctf_walk walk;

	if (!bytes)
		return -EIO;
	if (!schema->streams.count)
		trace_reload_schema(trace, schema);
	walk_start(&walk, schema, bytes, bytes, bytes + size);
	if (!walk_scope(&walk, SCOPE_PACKET_HEADER, schema->packet_header))
		return fail(-EAGAIN, "the file ends inside a packet's header");
	if (walk_get(&walk, "magic", CTF_MAGIC) != CTF_MAGIC)
		return fail(-EBADMSG, "no packet starts here");
	if (schema->uuid_end &&
	    memcmp(bytes + schema->uuid_end - UUID_SIZE, schema->uuid, UUID_SIZE))
		return fail(-EBADMSG, "a packet's uuid is that of another trace");
	id = walk_get(&walk, "stream_id", schema_only_stream(schema));
	if (!schema_stream(schema, id))
		trace_reload_schema(trace, schema);
	packet->class = schema_stream(schema, id);
	packet->instance = walk_get(&walk, "stream_instance_id", NOT_GIVEN);
	if (!packet->class)
		return fail(-EBADMSG, "the metadata has no stream %llu", id);
	if (!walk_scope(&walk, SCOPE_PACKET_CONTEXT, packet->class->packet_context))
		return fail(-EAGAIN, "the file ends inside a packet's header");
	if (walk_get(&walk, "compression_scheme", 0) || walk_get(&walk, "encryption_scheme", 0))
		return fail(-EBADMSG,
			    "a packet is compressed or encrypted in a way that wisp lacks");
	take_context(packet, &walk, left);
	if (!packet->size || (packet->content_size > packet->size && !is_compressed(packet)) ||
	    packet->content_size < packet->header_size)
		return fail(-EBADMSG, "a packet's sizes are impossible");
	if (packet->begin > packet->end)
		return fail(-EBADMSG, "a packet ends before it begins");
	return 0;
}

int packet_search(struct trace *trace, struct window *window, const struct stream_file *file,
		  u64 *offset, struct packet *packet)
{
	u32 magic = file->schema->big_endian ? htobe32(CTF_MAGIC) : htole32(CTF_MAGIC);

	while (*offset + sizeof(magic) <= file->size) {
		u64 size = min(file->size - *offset, SEARCH_STEP);
		const u8 *bytes = window_view(window, file, *offset, size);
		const u8 *found = bytes ? memmem(bytes, size, &magic, sizeof(magic)) : NULL;
		int error;

		if (!bytes)
			break;
		if (!found) {
			*offset += size - (sizeof(magic) - 1);
			continue;
		}
		*offset += found - bytes;
		error = packet_read(trace, window, file, *offset, packet);
		if (!error || (error == -EAGAIN && trace->options.follow_margin))
			return error;
		++*offset;
	}
	return -ENOENT;
}

static bool find_in_file(struct stream *stream, struct packet *packet)
{
	const struct stream_file *file = stream_file(stream);
	struct trace *trace = stream->trace;
	int error;

	if (stream->next_offset >= file->size)
		return false;
	if (stream->needs_resync)
		return !packet_search(trace, &stream->window, file, &stream->next_offset, packet);
	error = packet_read(trace, &stream->window, file, stream->next_offset, packet);
	if (!error || (error == -EAGAIN && trace->options.follow_margin))
		return !error;
	/* An active writer may not have written the header yet, or may have cleared it. */
	if ((error != -EAGAIN && !file->missing) || !file_may_end_anywhere(file))
		stream_note_damage(stream, stream->next_offset, failure());
	/* The previous packet's size may be wrong, so search from just after its start. */
	stream->next_offset = stream->next_offset ? stream->offset + 1 : 1;
	stream->needs_resync = true;
	return !packet_search(trace, &stream->window, file, &stream->next_offset, packet);
}

static bool find_packet(struct stream *stream, struct packet *packet)
{
	while (!find_in_file(stream, packet)) {
		if (stream_file(stream)->is_cut)
			stream_note_damage(stream, 0, NULL);
		if (stream->file_index + 1 == stream->files.count)
			return false;
		stream->file_index++;
		stream->next_offset = 0;
		stream->needs_resync = false;
	}
	return !stream->trace->options.follow_margin ||
	       packet->size <= stream_file(stream)->size - stream->next_offset;
}

void stream_load_classes(struct stream *stream)
{
	stream->classes = stream->packet.class->compiled_by_id.items;
	stream->class_count = stream->packet.class->compiled_by_id.count;
}

/* Each stream has its own buffer for the result. All share the trace's unpacker. */
_Static_assert(COLUMNS_SLACK >= EVENT_SLACK, "an unpacked event can be loaded like any other");

static const u8 *unpack(struct stream *stream, const u8 *bytes, u64 size)
{
	const struct packet *packet = &stream->packet;
	struct text *whole = &stream->unpacked;

	whole->length = 0;
	text_add(whole, bytes, packet->header_size);
	if (records_unpack(stream->trace->unpacker, whole,
			   cursor_over(bytes + packet->header_size, size - packet->header_size),
			   packet->content_size - packet->header_size))
		return NULL;
	return (const u8 *)whole->bytes;
}

static bool load_packet(struct stream *stream)
{
	const struct stream_file *file = stream->packet_file;
	const struct packet *packet = &stream->packet;
	u64 size = min(min(packet->content_size, packet->size), file->size - stream->offset);
	const u8 *bytes = window_view(&stream->window, file, stream->offset, size);

	if (bytes && is_compressed(packet)) {
		bytes = unpack(stream, bytes, size);
		size = packet->content_size;
	}
	if (!bytes)
		return false;
	stream->bit = packet->class->is_walked ? packet->header_bits % 8 : 0;
	stream->at = bytes + packet->header_size - !!stream->bit;
	stream->end = bytes + size;
	stream->cycles = packet->begin ?: stream->cycles;
	stream->last_cycle = packet->end;
	stream->plan = packet->class->plan;
	stream->frequency = class_frequency(packet->class);
	stream->origin = class_origin(packet->class);
	stream->event.packet = bytes;
	stream->event.cpu = packet->cpu;
	stream_load_classes(stream);
	return true;
}

void file_find_time_range(struct trace *trace, struct stream_file *file)
{
	struct stream second = { .trace = trace, .packet_file = file };
	struct packet *packet = &second.packet;

	if (file->has_time_range && !trace->options.follow_margin)
		return;
	file->has_time_range = true;
	file->has_events = false;
	file->first_cycle = file->last_cycle = file->head.begin;
	for (; second.offset < file->size &&
	       !packet_read(trace, &second.window, file, second.offset, packet);
	     second.offset += packet->size) {
		if (packet_is_empty(packet))
			continue;
		if (!file->has_events && load_packet(&second))
			file->first_cycle = min(stream_peek(&second), packet->end);
		file->has_events = true;
		file->last_cycle = packet->end == NOT_GIVEN ? packet->begin : packet->end;
	}
	window_close(&second.window);
	text_free(&second.unpacked);
}

static bool enter_packet(struct stream *stream)
{
	const struct packet *packet = &stream->packet;
	u64 cycles = stream->cycles;
	/* CTF lets a packet begin before the last event of the one before. */
	bool overlaps = packet->begin < cycles && packet->begin && !stream->overlap.is_open;

	if (stream->cut_short && is_compressed(packet))
		return false;
	if (overlaps && (stream_file(stream)->schema->is_wisp || packet->end < cycles)) {
		stream_note_damage(stream, stream->offset, "time runs backwards");
		overlaps = false;
	}
	if (!load_packet(stream)) {
		stream_note_damage(stream, stream->offset, failure());
		return false;
	}
	if (overlaps)
		stream->cycles = cycles;
	stream->quick_end = stream->overlap.may_repeat ? 0 : (uintptr_t)stream->end;
	return true;
}

static void leave_packet(struct stream *stream)
{
	const struct stream_file *file = stream_file(stream);

	if (window_was_cut())
		stream_note_damage(stream, stream->offset,
				   "the file shrank while it was being read");
	else if (stream->cut_short && !file_may_end_anywhere(file))
		stream_note_damage(stream, file->size, "the file ends inside a packet");
	stream->cut_short = false;
}

static bool is_wanted(const struct stream *stream)
{
	const struct packet *packet = &stream->packet;

	return !packet_is_empty(packet) &&
	       (!stream->overlap.is_open || packet->end >= stream->overlap.cycles) &&
	       (packet->end == NOT_GIVEN ||
		class_time(packet->class, packet->end) >= stream->trace->options.begin);
}

bool stream_next_packet(struct stream *stream)
{
	struct trace *trace = stream->trace;
	struct packet packet;

	stream->latest_cycles = max(stream->latest_cycles, stream->cycles);
	for (leave_packet(stream); find_packet(stream, &packet); leave_packet(stream)) {
		holes_take_packet(stream, &packet);
		overlap_take_packet(stream, &packet);
		stream->packet = packet;
		stream->packet_file = stream_file(stream);
		stream->offset = stream->next_offset;
		stream->next_offset += packet.size;
		stream->cut_short = stream->next_offset > stream_file(stream)->size;
		stream->needs_resync = false;
		if (trace->options.consume)
			stream_file_consume(stream_file(stream), stream->offset);
		trace->bytes_passed += packet.size;
		progress_show(&trace->progress, trace->bytes_passed, trace->size);
		if (is_wanted(stream) && enter_packet(stream))
			return true;
	}
	window_close(&stream->window);
	text_free(&stream->unpacked);
	return false;
}

void stream_abandon_packet(struct stream *stream, const u8 *place, const char *cause)
{
	u64 offset = stream->offset +
		     (is_compressed(&stream->packet) ? 0 : place - stream->event.packet);

	if (!cause && !stream->cut_short)
		cause = "an event runs past the end of its packet";
	else if (!cause && !file_may_end_anywhere(stream_file(stream)))
		cause = "the file ends inside a packet";
	if (cause)
		stream_note_damage(stream, offset, cause);
	stream->at = stream->end;
	stream->next_offset = max(offset, stream->offset + 1);
	stream->needs_resync = true;
	stream->cut_short = false;
}
