// SPDX-License-Identifier: MIT
#include "consumerd/drain/drainer.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/guard.h"
#include "common/base/units.h"
#include "consumerd/drain/cells.h"
#include "consumerd/drain/doorbell.h"
#include "consumerd/drain/drain.h"
#include "consumerd/session/placement.h"
#include "consumerd/session/session.h"

/* Bounds what is left in the rings if the daemon is killed, and the delay of a missed wake-up. */
#define FLUSH_NS SECOND
#define SILENT_POLL_NS (2 * MILLISECOND)
#define TRIGGER_POLL_NS (10 * MILLISECOND)

static bool is_active(const struct drainer *drainer)
{
	return READ_ONCE(drainer->buffer->channel->session->active) && !READ_ONCE(drainer->leaving);
}

static bool has_batch(struct drainer *drainer)
{
	GUARD(&drainer->lock);

	vector_for_each(ring, &drainer->rings)
		if (buffer_ring_in_use(drainer->buffer, *ring) &&
		    (ring_has_batch(&drainer->buffer->readers[*ring]) ||
		     cells_are_due(drainer->buffer, *ring)))
			return true;
	return false;
}

static void wait_for_doorbell(struct drainer *drainer, u64 timeout_ns)
{
	const struct buffer_spec *spec = &drainer->buffer->spec;
	struct wisp_doorbell *doorbell = &spec->doorbells[drainer->group];
	u32 rung = doorbell_listen(doorbell);

	if (spec->silent && READ_ONCE(*spec->silent))
		timeout_ns = min(timeout_ns, SILENT_POLL_NS);
	if (is_active(drainer) && !has_batch(drainer))
		doorbell_wait(doorbell, rung, timeout_ns);
	doorbell_ignore(doorbell);
}

static void wait_for_work(struct drainer *drainer, u64 timeout_ns)
{
	const struct buffer *buffer = drainer->buffer;
	bool active = is_active(drainer), draining = active && buffer_is_drained(buffer);
	struct pollfd fds[] = { { drainer->wake_fd, POLLIN }, { drainer->watch_fd, POLLIN } };
	struct timespec timeout =
		timespec_of(drainer->polls ? min(timeout_ns, SILENT_POLL_NS) : timeout_ns);
	eventfd_t count;

	if (draining && buffer->spec.doorbells) {
		wait_for_doorbell(drainer, timeout_ns);
		return;
	}
	ppoll(fds, 1 + draining, draining || (active && buffer->spec.tend) ? &timeout : NULL, NULL);
	if (fds[0].revents)
		eventfd_read(drainer->wake_fd, &count);
}

u64 drainer_usage(const struct drainer *drainer)
{
	u64 fullest = 0;

	vector_for_each(ring, &drainer->rings)
		if (buffer_ring_in_use(drainer->buffer, *ring))
			fullest = max(fullest, ring_usage(&drainer->buffer->readers[*ring]));
	return fullest;
}

static void drain_once(struct drainer *drainer, bool flush)
{
	struct buffer *buffer = drainer->buffer;
	GUARD(&drainer->lock);

	WRITE_ONCE(drainer->peak_usage,
		   max(READ_ONCE(drainer->peak_usage), drainer_usage(drainer)));
	if (buffer_is_drained(buffer) && is_active(drainer))
		drain_group(drainer, flush);
	if (buffer->spec.tend)
		buffer->spec.tend(drainer);
}

u64 drainer_flush_period(const struct channel *channel)
{
	return min(channel->switch_timer_ns ?: FLUSH_NS, channel->session->live_ns ?: -1ULL);
}

/*
 * Groups take turns, so that a ring which is filling does not wait behind all the others' flushes.
 * But a live viewer needs every group's flush before it can show an event.
 */
static u64 next_flush(const struct drainer *drainer, u64 now)
{
	const struct channel *channel = drainer->buffer->channel;
	u64 period = drainer->buffer->cells ? channel->switch_timer_ns ?: FLUSH_NS :
					      drainer_flush_period(channel);
	u64 phase = channel->session->live_ns ? 0 : period / topology()->groups * drainer->group;

	return now + period - (now + phase) % period;
}

static void *run(void *opaque)
{
	struct drainer *drainer = opaque;
	const struct channel *channel = drainer->buffer->channel;
	u64 longest_wait = min(channel->read_timer_ns ?: FLUSH_NS, FLUSH_NS);
	u64 now = now_ns(CLOCK_MONOTONIC), flush_at = next_flush(drainer, now);

	/* The module wakes its readers only for a batch. */
	if (drainer->buffer->cells && drainer->buffer->spec.watch &&
	    channel->session->mode == MODE_COUNT)
		longest_wait = TRIGGER_POLL_NS;
	placement_hurry_this_thread();
	while (!READ_ONCE(drainer->leaving)) {
		wait_for_work(drainer, min(flush_at - now, longest_wait));
		now = now_ns(CLOCK_MONOTONIC);
		drain_once(drainer, now >= flush_at);
		if (now >= flush_at)
			flush_at = next_flush(drainer, now);
		session_progressed(channel->session);
	}
	return NULL;
}

int drainer_start(struct drainer *drainer)
{
	struct buffer *buffer = drainer->buffer;
	struct cpu_set group = topology_group(drainer->group);
	/* A CPU wakes a watch by interrupting itself, so isolated CPUs are polled instead. */
	struct cpu_set cpus = cpu_set_without(&group, &topology()->isolated);
	autoclose int wake_fd = -1, watch_fd = -1;
	int error;

	if (!drainer->rings.count)
		return 0;
	drainer->wake_fd = wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	if (wake_fd < 0)
		return fail_errno("cannot make a buffer");
	drainer->watch_fd = watch_fd = buffer->spec.watch ? buffer->spec.watch(buffer, &cpus) : -1;
	if (buffer->spec.watch && watch_fd < 0)
		return watch_fd;
	drainer->polls = buffer->spec.watch && cpu_set_count(&cpus) < cpu_set_count(&group);
	error = placement_start_thread(&drainer->thread, "drain", drainer->group, run, drainer);
	if (error)
		return error;
	wake_fd = watch_fd = -1;
	drainer->started = true;
	return 0;
}

void drainer_wake(struct drainer *drainer)
{
	if (!drainer->started)
		return;
	eventfd_write(drainer->wake_fd, 1);
	if (drainer->buffer->spec.doorbells)
		doorbell_ring(&drainer->buffer->spec.doorbells[drainer->group]);
}

void drainer_dismiss(struct drainer *drainer)
{
	WRITE_ONCE(drainer->leaving, true);
	drainer_wake(drainer);
}

void drainer_stop(struct drainer *drainer)
{
	if (!drainer->started)
		return;
	drainer_dismiss(drainer);
	placement_join_thread(drainer->thread);
	cleanup_close(&drainer->wake_fd);
	cleanup_close(&drainer->watch_fd);
	drainer->started = false;
}
