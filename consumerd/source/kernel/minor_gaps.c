// SPDX-License-Identifier: MIT
#include "consumerd/source/kernel/minor_gaps.h"

#include "common/base/guard.h"
#include "consumerd/drain/drain.h"
#include "consumerd/session/session.h"

static void drain_too(struct drainer *drainer)
{
	struct buffer *minor = smp_load_acquire((struct buffer **)drainer->buffer->spec.data);

	if (minor && READ_ONCE(minor->channel->session->active)) {
		GUARD(&minor->drainers[drainer->group].lock);

		drain_group(&minor->drainers[drainer->group], false);
	}
}

void minor_gaps_attach(const struct channel *channel, struct buffer_spec *spec,
		       struct buffer **minor)
{
	spec->tend = channel->session->mode == MODE_SNAPSHOT ? NULL : drain_too;
	spec->data = minor;
}

int minor_gaps_open(struct channel *channel, struct buffer **minor)
{
	static const u64 no_rings[WISP_CPUS_MAX / 64];
	const struct buffer_spec spec = { "kernel",
					  "kernel",
					  { .cpus = channel->geometry.cpus,
					    .levels = 1,
					    .subbuf_shift = WISP_SUBBUF_SHIFT_MIN,
					    .subbuf_count = WISP_SUBBUF_COUNT_MIN },
					  .in_use = no_rings };
	struct buffer *buffer;
	int error = buffer_create(channel, &spec, &buffer);

	if (error)
		return error;
	buffer_for_each_drainer(drainer, buffer)
		drainer_stop(drainer);
	smp_store_release(minor, buffer);
	return 0;
}

void minor_gaps_add_switch(struct buffer *minor, u32 cpu, u64 begin, u64 end)
{
	drain_note_gap_between(minor, cpu, begin, end);
	session_note(minor->channel->session,
		     "the kernel withheld some sched_switch events; the trace marks the gaps");
}
