// SPDX-License-Identifier: MIT
#include "consumerd/drain/buffer.h"

#include <sys/mman.h>

#include "common/base/error.h"
#include "common/base/guard.h"
#include "common/base/units.h"
#include "consumerd/control/parallel.h"
#include "consumerd/drain/cells.h"
#include "consumerd/drain/doorbell.h"
#include "consumerd/drain/drain.h"
#include "consumerd/session/placement.h"
#include "consumerd/session/session.h"
#include "core/ring_write.h"

bool buffer_ring_in_use(const struct buffer *buffer, u32 ring)
{
	return !buffer->spec.in_use ||
	       smp_load_acquire(&buffer->spec.in_use[ring / 64]) >> ring % 64 & 1;
}

/* A flight recorder is not drained: its rings are read only for a snapshot. */
bool buffer_is_drained(const struct buffer *buffer)
{
	return buffer->channel->session->mode != MODE_SNAPSHOT || buffer->cells;
}

u64 buffer_usage(struct buffer *buffer)
{
	u64 fullest = 0;

	buffer_for_each_drainer(drainer, buffer)
		fullest = max(fullest, drainer_usage(drainer));
	return fullest;
}

u64 buffer_take_peak_usage(struct buffer *buffer)
{
	u64 peak = buffer_usage(buffer);

	buffer_for_each_drainer(drainer, buffer)
		peak = max(peak, __atomic_exchange_n(&drainer->peak_usage, 0, __ATOMIC_RELAXED));
	return peak;
}

void buffer_lock(struct buffer *buffer)
{
	buffer_for_each_drainer(drainer, buffer)
		pthread_mutex_lock(&drainer->lock);
}

void buffer_unlock(struct buffer *buffer)
{
	buffer_for_each_drainer(drainer, buffer)
		pthread_mutex_unlock(&drainer->lock);
}

void buffer_wake(struct buffer *buffer)
{
	buffer_for_each_drainer(drainer, buffer)
		drainer_wake(drainer);
}

static int make_own_rings(struct buffer *buffer)
{
	u64 size = wisp_rings_size(&buffer->spec.geometry);

	buffer->spec.rings = mmap(NULL, size, PROT_READ | PROT_WRITE,
				  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (buffer->spec.rings == MAP_FAILED)
		return fail_errno("cannot map %s of rings", show_size(size).text);
	buffer->spec.doorbells = buffer->own_doorbells =
		zalloc_apart(struct wisp_doorbell, topology()->groups);
	return 0;
}

static bool has_ring_in_use(const struct drainer *drainer)
{
	vector_for_each(ring, &drainer->rings)
		if (buffer_ring_in_use(drainer->buffer, *ring))
			return true;
	return false;
}

/*
 * Rings that a program is already filling do not wait for the threads of all the idle groups. After
 * a failure nothing has been taken from the rings, so a later buffer may use them.
 */
static int start_first_drainers(struct buffer *buffer)
{
	struct sink_trace *trace = buffer->channel->session->trace;
	bool all_idle = true;
	int error = 0;

	buffer_for_each_drainer(drainer, buffer)
		all_idle &= !has_ring_in_use(drainer);
	buffer_lock(buffer);
	buffer_for_each_drainer(drainer, buffer)
		if (!error && (all_idle || has_ring_in_use(drainer)))
			error = drainer_start(drainer);
	/* If one could not start, the others exit. */
	buffer_for_each_drainer(drainer, buffer)
		WRITE_ONCE(drainer->leaving, !!error);
	if (!error && trace && !buffer->cells)
		buffer->writer = writer_open(trace, buffer, buffer->channel->tallies);
	buffer_unlock(buffer);
	return error;
}

void buffer_start_other_drainers(struct buffer *buffer)
{
	buffer_for_each_drainer(drainer, buffer)
		if (!drainer->started && drainer_start(drainer))
			session_note(buffer->channel->session,
				     "some rings of '%s' were left without a drain thread: %s",
				     buffer->spec.folder, failure());
}

static int set_up(struct buffer *buffer)
{
	const struct wisp_geometry *shape = &buffer->spec.geometry;
	struct session *session = buffer->channel->session;
	u32 rings = wisp_ring_total(shape);
	int error = buffer->spec.counts ? cells_open(buffer) : 0;

	error = error ?: buffer->spec.rings ? 0 : make_own_rings(buffer);
	if (error)
		return error;
	if (buffer->spec.doorbells && !buffer->spec.locate)
		placement_bind_rings(buffer->spec.rings, shape);
	buffer->holes = zalloc(rings * sizeof(*buffer->holes));
	buffer->readers = zalloc_apart(struct ring_reader, rings);
	for (u32 ring = 0; ring < rings; ring++) {
		buffer->readers[ring] =
			ring_reader_of(buffer->spec.rings, shape, ring, session->clock.created);
		if (buffer->spec.locate)
			buffer->spec.locate(buffer, ring, &buffer->readers[ring]);
		*vector_add(&buffer->drainers[buffer_group_of(buffer, ring)].rings) = ring;
	}
	error = start_first_drainers(buffer);
	if (!error)
		buffer_start_other_drainers(buffer);
	return error;
}

int buffer_create(struct channel *channel, const struct buffer_spec *spec, struct buffer **result)
{
	struct buffer *buffer = copy_of(&(struct buffer){ *spec, channel }, sizeof(*buffer));
	int error;

	buffer->spec.folder = string_copy(spec->folder);
	buffer->spec.identity = spec->identity ?: ++channel->session->buffers_numbered;
	buffer->drainers = zalloc_apart(struct drainer, topology()->groups);
	buffer_for_each_drainer(drainer, buffer)
		*drainer = (struct drainer){ buffer, drainer - buffer->drainers };
	cds_list_add_tail(&buffer->link,
			  spec->counts ? &channel->counting->tables : &channel->buffers);
	error = set_up(buffer);
	if (error) {
		KEEP_FAILURE();

		buffer_destroy(buffer);
		return error;
	}
	*result = buffer;
	return 0;
}

void buffer_destroy(struct buffer *buffer)
{
	if (!buffer)
		return;
	buffer_for_each_drainer(drainer, buffer)
		drainer_dismiss(drainer);
	buffer_for_each_drainer(drainer, buffer)
		drainer_stop(drainer);
	if (buffer->writer || (buffer->cells && buffer->readers))
		drain_all(buffer);
	cells_close(buffer);
	writer_close(buffer->writer);
	cds_list_del(&buffer->link);
	if (buffer->own_doorbells) /* so the rings are its own too */
		munmap(buffer->spec.rings, wisp_rings_size(&buffer->spec.geometry));
	buffer_for_each_drainer(drainer, buffer) {
		free(drainer->rings.items);
		free(drainer->scratch);
	}
	events_free(&buffer->events);
	ctf_schema_free(buffer->spec.contexts);
	free((char *)buffer->spec.folder);
	free(buffer->own_doorbells);
	for (u32 ring = 0; buffer->holes && ring < wisp_ring_total(&buffer->spec.geometry);
	     ring++) {
		free(buffer->holes[ring].list.items);
		free(buffer->holes[ring].reported.items);
	}
	free(buffer->holes);
	free(buffer->readers);
	free(buffer->drainers);
	free(buffer);
}

void buffer_settle(struct buffer *buffer)
{
	buffer_lock(buffer);
	if (buffer->writer)
		writer_settle(buffer->writer);
	buffer_unlock(buffer);
}

static void flush_group(void *buffer, u32 group)
{
	struct drainer *drainer = &((struct buffer *)buffer)->drainers[group];
	GUARD(&drainer->lock);

	drain_group(drainer, true);
}

/* Each group under its own lock, so that the others are drained while one waits for the disk. */
void buffer_flush(struct buffer *buffer)
{
	parallel_for_serving(topology()->groups, topology()->groups, flush_group, buffer,
			     buffer->channel->session);
	buffer_settle(buffer);
}

void buffer_add_hole(struct buffer *buffer, u32 ring, struct hole hole)
{
	if (buffer->cells)
		return buffer_add_hole(buffer->cells->rows, ring % buffer->spec.geometry.cpus,
				       hole);
	hole.begin = max(hole.begin, session_since(buffer->channel->session));
	hole.end = max(hole.end, hole.begin + 1);
	holes_add(&buffer->holes[ring], hole);
}

void buffer_lose_between(struct buffer *buffer, u32 ring, u64 count, u64 begin, u64 end)
{
	if (count)
		buffer_add_hole(buffer, ring, (struct hole){ begin, end, count });
}

void buffer_lose(struct buffer *buffer, u32 ring, u64 count)
{
	buffer_lose_between(buffer, ring, count, 0, session_now(buffer->channel->session));
}

void buffer_write(struct buffer *buffer, u32 ring, u16 id, u64 time, const void *bytes, u32 size)
{
	const struct wisp_geometry *shape = &buffer->spec.geometry;
	struct ring_reader *reader = &buffer->readers[ring];
	struct wisp_plan plan;
	int error;

	time = max(time, buffer->channel->session->clock.created);
	wisp_plan_load(&plan, reader->ring);
	error = wisp_plan_place(&plan, reader->ring, shape, size, time);
	if (error == -ENOBUFS && buffer_is_drained(buffer)) {
		struct drainer *drainer = &buffer->drainers[buffer_group_of(buffer, ring)];
		GUARD(&drainer->lock);

		drain_group(drainer, false);
		error = wisp_plan_place(&plan, reader->ring, shape, size, time);
	}
	if (error) {
		wisp_ring_note_loss(reader->ring, shape);
		WRITE_ONCE(reader->ring->lost, reader->ring->lost + 1);
		return;
	}
	plan.long_header |= !!buffer->cells;
	memcpy(wisp_ring_begin(&plan, reader->ring, shape, (u8 *)reader->data, id), bytes, size);
	wisp_ring_commit(&plan, reader->ring, size);
	if (wisp_plan_wakes(&plan, shape))
		doorbell_ring(&buffer->own_doorbells[buffer_group_of(buffer, ring)]);
}
