// SPDX-License-Identifier: MIT
/*
 * A flight recorder's ring counts its losses from its start, so each snapshot has those of the
 * ones before again, in its stream of records or in its stream of losses. What the ring has lost
 * is the most that any one snapshot says.
 */
#include "analyze/trace/stream.h"

#define RINGS_MAX 65536

static struct stream_class *class_of(const struct stream_file *file, const struct packet *packet)
{
	return schema_stream(file->schema, packet->class->id);
}

void recount_join(const struct stream_file *earlier, const struct stream_file *later)
{
	struct stream_class *first = class_of(earlier, &earlier->head);
	struct stream_class *class = class_of(later, &later->head);

	first->recount.first = first->recount.first ?: first;
	class->recount.first = class->recount.first ?: first->recount.first;
	first->recount.identity = class->recount.identity = later->head.instance >> 32;
}

/*
 * What never reached a ring is in one snapshot only. Programs' rings, which have an identity, keep
 * that in a stream apart.
 */
bool recount_applies(const struct packet *packet)
{
	const struct recount *recount = &packet->class->recount;

	if (!recount->first || ((u32)packet->instance & ~STREAM_OF_LOSSES) >= RINGS_MAX)
		return false;
	return !(packet->instance & STREAM_OF_LOSSES) ||
	       (recount->identity && recount->identity == packet->instance >> 32);
}

bool recount_take(const struct stream_file *file, const struct packet *packet, u64 *unheard)
{
	struct recount *recount = &class_of(file, packet)->recount;
	u32 ring = packet->instance & ~STREAM_OF_LOSSES;
	u64 *most = vector_reach(&recount->first->recount.most, ring);
	struct ring_count *counts = vector_reach(&recount->rings, ring);
	u64 *count = packet->instance & STREAM_OF_LOSSES ? &counts->alone : &counts->with_records;
	u64 total;

	if (packet->discarded <= *count)
		return false;
	*count = packet->discarded;
	total = counts->alone + counts->with_records;
	*unheard = total - min(total, *most);
	*most += *unheard;
	return true;
}
