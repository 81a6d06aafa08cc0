// SPDX-License-Identifier: MIT
/*
 * A flight recorder's ring counts its losses from its start, so each snapshot has those of the
 * ones before again, in its stream of records or in its stream of losses. What the ring has lost
 * is the most that any one snapshot says.
 *
 * What never reached the ring is in further streams, and is repeated hole by hole for as long as
 * the ring has records from before. Those are known again by their ends and counts.
 */
#include "reader/stream.h"

#define RINGS_MAX 65536
#define SEEN_HOLES_MAX (1 << 18)

/* The top three bits of a stream's id vary among one ring's streams of losses. */
#define RING_OF_BUFFER ((1ULL << LOSS_STREAM_SHIFT) - 1)

static struct stream_class *class_of(const struct stream_file *file, const struct packet *packet)
{
	return schema_stream(file->schema, packet->class->id);
}

void snapshot_losses_join(const struct stream_file *earlier, const struct stream_file *later)
{
	struct stream_class *first = class_of(earlier, &earlier->head);
	struct stream_class *class = class_of(later, &later->head);

	first->losses.first = first->losses.first ?: first;
	class->losses.first = class->losses.first ?: first->losses.first;
	first->losses.identity = class->losses.identity = later->head.instance >> 32;
}

/* Of a ring's streams of losses, only the first has the buffer's identity unchanged. */
bool snapshot_losses_apply(const struct packet *packet)
{
	const struct snapshot_losses *losses = &packet->class->losses;

	if (!losses->first || ((u32)packet->instance & ~STREAM_OF_LOSSES) >= RINGS_MAX)
		return false;
	return !(packet->instance & STREAM_OF_LOSSES) || losses->identity == packet->instance >> 32;
}

bool snapshot_losses_take(const struct stream_file *file, const struct packet *packet,
			  u64 *uncounted)
{
	struct snapshot_losses *losses = &class_of(file, packet)->losses;
	u32 ring = packet->instance & ~STREAM_OF_LOSSES;
	u64 *most = pool_vector_reach(&file->trace->pool, &losses->first->losses.most, ring);
	struct ring_count *counts = pool_vector_reach(&file->trace->pool, &losses->rings, ring);
	u64 *count = packet->instance & STREAM_OF_LOSSES ? &counts->alone : &counts->with_records;
	u64 total;

	if (packet->discarded <= *count)
		return false;
	*count = packet->discarded;
	total = counts->alone + counts->with_records;
	*uncounted = total - min(total, *most);
	*most += *uncounted;
	return true;
}

bool snapshot_losses_is_repeat(const struct stream_file *file, const struct packet *packet,
			       const struct trace_hole *hole)
{
	/* `opened` tells sessions apart. */
	u64 key[] = { file->schema->host_index, packet->class->opened,
		      packet->instance & RING_OF_BUFFER, packet->end, hole->events };
	struct trace *trace = file->trace;
	const struct schema **first;

	if (!packet_is_of_losses(file->schema, packet))
		return false;
	first = map_look(&trace->seen_holes, key);
	if (!first && trace->seen_holes.count < SEEN_HOLES_MAX)
		*pool_map_get(&trace->pool, &trace->seen_holes, key, const struct schema *) =
			file->schema;
	return first && *first != file->schema;
}
