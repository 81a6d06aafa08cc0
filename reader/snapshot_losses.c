// SPDX-License-Identifier: MIT
/*
 * Counts each loss once across several snapshots. A flight recorder's loss counter is never reset,
 * so each snapshot repeats the earlier ones' losses, in its data stream or its loss stream. The
 * ring's true total is the highest count in any one snapshot.
 *
 * Events that never reached the ring are reported in further loss streams, one hole per packet.
 * Snapshots repeat such a hole while the ring has older records. Repeats are recognised by their
 * end time and count.
 */
#include "reader/stream.h"

#define RINGS_MAX 65536
#define SEEN_HOLES_MAX (1 << 18)

/* One ring's loss streams differ only in the top three bits of their instance id. */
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

/* Of a ring's loss streams, only the first has the buffer's id unchanged. */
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
