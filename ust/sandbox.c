// SPDX-License-Identifier: MIT
/*
 * WISP_SANDBOXED=1, for a program that will forbid system calls: at start-up, map all that the
 * sessions running then can need, and never enter the kernel again.
 */
#include <stdlib.h>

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
	for (struct lane *lane = buffer->lanes; lane < buffer->lanes + buffer->geometry.cpus;
	     lane++)
		for (u64 at = 0; at <= buffer->data_mask && !buffer_open_lane(buffer, lane);
		     at += buffer->subbuf_size)
			buffer_open_subbuf(buffer, lane, at);
	WRITE_ONCE(buffer->file->silent_writers, true);
	buffer_ring_doorbell(buffer);
}

static __attribute__((constructor(102))) void seal(void)
{
	const char *wanted = secure_getenv("WISP_SANDBOXED");

	if (!wanted || strcmp(wanted, "1") || !process_get())
		return;
	for (u32 slot = 0; slot < SLOTS; slot++) {
		const struct wisp_rules *rules = process->rules[slot / WISP_SLOTS];
		u64 sequence = rules ? smp_load_acquire(&rules->sequence) : 0;
		struct wisp_channel channel;

		if (!sequence)
			continue;
		channel = rules->copies[sequence & 1].channels[slot % WISP_SLOTS];
		if (route_channel_usable(&channel))
			prepare(slot, &channel);
	}
	arena_commit();
	system_sealed = true;
	/* The main thread asks first, so that its id is taken for the process's. */
	thread_update(IDENTITY_CONTEXTS, process_generation(), NULL);
}
