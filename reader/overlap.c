// SPDX-License-Identifier: MIT
/*
 * Drops duplicate events where a stream's files overlap, as successive snapshots do. Events before
 * the last returned time are duplicates. At exactly that time, either file may have only some of
 * the events, so those are compared by hash.
 *
 *	earlier file:   1 2 3 4 4
 *	later file:         3 4 4 4 5 6
 *	                          ^ the first that is new
 */
#include "core/hash.h"
#include "reader/stream.h"

void overlap_take_packet(struct stream *stream, const struct packet *packet)
{
	const struct stream_file *file = stream_file(stream), *before = stream->packet_file;
	u64 end = packet->end == NOT_GIVEN ? packet->begin : packet->end;
	struct file_overlap *overlap = &stream->overlap;

	if (before && file != before && packet->begin &&
	    (packet->begin < overlap->covered ||
	     (packet->begin == overlap->covered && file->schema != before->schema))) {
		if (!overlap->is_open)
			overlap->cycles = stream->latest_cycles;
		overlap->is_open = true;
		overlap->matched = 0;
	}
	overlap->covered = overlap->is_open ? max(overlap->covered, end) : end;
	/* A trace that is being followed may still get a later snapshot. */
	overlap->may_repeat = file->is_repeated ? packet->end >= file->last_cycle :
						  stream->trace->options.follow_margin &&
							  !file->schema->unfinished;
}

static bool was_given(struct file_overlap *overlap, u64 hash)
{
	if (overlap->hashed_cycles != overlap->cycles || !overlap->hashes.count)
		return true;
	while (overlap->matched < overlap->hashes.count)
		if (overlap->hashes.items[overlap->matched++] == hash)
			return true;
	return false;
}

bool overlap_is_duplicate(struct stream *stream)
{
	struct file_overlap *overlap = &stream->overlap;
	const struct event *event = &stream->event;
	const u8 *start =
		event->class->is_walked ? event->packet + event->first_bit / 8 : event->part[0];
	u64 hash;

	if (overlap->is_open && stream->cycles < overlap->cycles)
		return true;
	hash = wisp_hash(start, stream->at - start) + event->class->id;
	if (overlap->is_open && overlap->cycles && stream->cycles == overlap->cycles &&
	    was_given(overlap, hash))
		return true;
	overlap->is_open = false;
	if (stream->cycles != overlap->hashed_cycles)
		overlap->hashes.count = 0;
	overlap->hashed_cycles = stream->cycles;
	if (overlap->may_repeat && overlap->hashes.count < OVERLAP_EVENTS_MAX)
		*vector_add(&overlap->hashes) = hash;
	return false;
}
