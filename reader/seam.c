// SPDX-License-Identifier: MIT
/*
 * Where a stream's files overlap, each event is given once. Times decide, but for the latest time
 * that was given: either file may have only some of the events of that instant, so those are
 * remembered, and compared.
 *
 *	earlier file:   1 2 3 4 4
 *	later file:         3 4 4 4 5 6
 *	                          ^ the first that is new
 */
#include "core/hash.h"
#include "reader/stream.h"

void seam_take_packet(struct stream *stream, const struct packet *packet)
{
	const struct stream_file *file = stream_file(stream), *before = stream->packet_file;
	u64 end = packet->end == NOT_GIVEN ? packet->begin : packet->end;
	struct seam *seam = &stream->seam;

	if (before && file != before && packet->begin &&
	    (packet->begin < seam->covered ||
	     (packet->begin == seam->covered && file->schema != before->schema))) {
		if (!seam->is_open)
			seam->cycles = stream->latest_cycles;
		seam->is_open = true;
		seam->matched = 0;
	}
	seam->covered = seam->is_open ? max(seam->covered, end) : end;
	/* A later snapshot may still come to a trace that is being followed. */
	seam->watches = file->is_repeated ?
				packet->end >= file->last_cycle :
				stream->trace->options.follow_margin && !file->schema->unfinished;
}

static bool was_given(struct seam *seam, u64 hash)
{
	if (seam->hashed_cycles != seam->cycles || !seam->hashes.count)
		return true;
	while (seam->matched < seam->hashes.count)
		if (seam->hashes.items[seam->matched++] == hash)
			return true;
	return false;
}

bool seam_repeats(struct stream *stream)
{
	struct seam *seam = &stream->seam;
	const struct event *event = &stream->event;
	const u8 *start =
		event->class->is_walked ? event->packet + event->first_bit / 8 : event->part[0];
	u64 hash;

	if (seam->is_open && stream->cycles < seam->cycles)
		return true;
	hash = wisp_hash(start, stream->at - start) + event->class->id;
	if (seam->is_open && seam->cycles && stream->cycles == seam->cycles &&
	    was_given(seam, hash))
		return true;
	seam->is_open = false;
	if (stream->cycles != seam->hashed_cycles)
		seam->hashes.count = 0;
	seam->hashed_cycles = stream->cycles;
	if (seam->watches && seam->hashes.count < SEAM_EVENTS_MAX)
		*vector_add(&seam->hashes) = hash;
	return false;
}
