// SPDX-License-Identifier: MIT
#include "consumerd/drain/compress.h"

#include "consumerd/session/session.h"

static const struct ctf_schema *find_type(void *events, u16 id)
{
	return events_find(events, id);
}

/* Rings fill only when draining is short of CPU, since a sink never waits for a network. */
static enum pack_effort effort_for(struct buffer *buffer, const struct ctf_packet *packet)
{
	const struct wisp_geometry *shape = &buffer->spec.geometry;
	u64 room = wisp_data_size(shape), waiting;

	if (buffer->channel->session->mode == MODE_SNAPSHOT ||
	    packet->size < wisp_subbuf_size(shape) / 2)
		return PACK_WELL;
	waiting = max(ring_usage(&buffer->readers[(u32)packet->header.stream]), packet->size) -
		  packet->size;
	if (waiting > room / 2)
		return PACK_NOT;
	return waiting > room / 4 ? PACK_QUICKLY : PACK_WELL;
}

struct ctf_packet compress_packet(struct buffer *buffer, const struct ctf_packet *packet,
				  bool scarce)
{
	struct record_types types = { buffer->spec.contexts, find_type, &buffer->events };

	return packet_pack(packet, &types, scarce ? PACK_WELL : effort_for(buffer, packet));
}
