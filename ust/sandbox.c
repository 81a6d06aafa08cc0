// SPDX-License-Identifier: MIT
#include "ust/sandbox.h"

#include "ust/arch.h"
#include "ust/buffer.h"
#include "ust/route.h"
#include "ust/system.h"
#include "ust/thread.h"

/* Without rseq, the rings of the first level only. */
static void prepare(u32 slot, const struct wisp_channel *channel)
{
	struct buffer *buffer = buffer_attach(slot, WISP_RINGS_RSEQ, channel);

	if (!arch_rseq())
		buffer = buffer_attach(slot, WISP_RINGS_CLAIMED, channel);
	if (!buffer || buffer_open_lane(buffer, buffer->lanes))
		return;
	if (system_populate(&buffer->file->registry, sizeof(buffer->file->registry))) {
		buffer_retire_before(slot, -1ULL);
		return;
	}
	WRITE_ONCE(buffer->file->silent_writers, true);
	for (struct lane *lane = buffer->lanes; lane < buffer->lanes + buffer->geometry.cpus;
	     lane++) {
		for (u64 at = 0; at <= buffer->data_mask && !buffer_open_lane(buffer, lane);
		     at += buffer->subbuf_size)
			buffer_open_subbuf(buffer, lane, at);
		buffer_ring_doorbell(buffer, lane);
	}
}

void sandbox_seal(void)
{
	struct wisp_channel channel;

	for (u32 slot = 0; slot < SLOTS; slot++)
		if (route_read_channel(slot, &channel))
			prepare(slot, &channel);
	arena_commit();
	system_sealed = true;
	/* The main thread asks first, so that its id is taken for the process's. */
	thread_update(IDENTITY_CONTEXTS, process_generation(), NULL);
}
