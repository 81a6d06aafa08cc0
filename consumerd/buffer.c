// SPDX-License-Identifier: MIT
#include "consumerd/buffer.h"

#include <linux/futex.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/units.h"
#include "consumerd/drain.h"
#include "consumerd/session.h"
#include "core/ring_write.h"

/* Bounds what a kill of the daemon leaves in the rings, and any wait on a broken doorbell. */
#define FLUSH_NS SECOND
#define SILENT_POLL_NS (2 * MILLISECOND)

bool buffer_ring_in_use(const struct buffer *buffer, u32 ring)
{
	return !buffer->spec.in_use ||
	       smp_load_acquire(&buffer->spec.in_use[ring / 64]) >> ring % 64 & 1;
}

/* A flight recorder is not drained: its rings are read only for a snapshot. */
static bool is_drained(const struct buffer *buffer)
{
	return buffer->channel->session->mode != MODE_SNAPSHOT;
}

static bool is_active(const struct buffer *buffer)
{
	return READ_ONCE(buffer->channel->session->active) && !READ_ONCE(buffer->leaving);
}

static bool has_sealed(struct buffer *buffer)
{
	bool found = false;

	pthread_mutex_lock(&buffer->lock);
	for (u32 ring = 0; !found && ring < wisp_ring_total(&buffer->spec.geometry); ring++)
		found = buffer_ring_in_use(buffer, ring) && ring_has_sealed(&buffer->readers[ring]);
	pthread_mutex_unlock(&buffer->lock);
	return found;
}

static void ring_doorbell(struct wisp_doorbell *doorbell)
{
	__atomic_add_fetch(&doorbell->rung, 1, __ATOMIC_SEQ_CST);
	syscall(SYS_futex, &doorbell->rung, FUTEX_WAKE, 1);
}

static void wait_for_doorbell(struct buffer *buffer, u64 timeout_ns)
{
	struct wisp_doorbell *doorbell = buffer->spec.doorbell;
	struct timespec timeout = timespec_of(timeout_ns);
	u32 rung = smp_load_acquire(&doorbell->rung);

	WRITE_ONCE(doorbell->listening, true);
	smp_mb(); /* Pairs with the writer's, between its commit and its look at `listening`. */
	if (buffer->spec.silent && READ_ONCE(*buffer->spec.silent))
		timeout = timespec_of(min(timeout_ns, SILENT_POLL_NS));
	if (is_active(buffer) && !has_sealed(buffer))
		syscall(SYS_futex, &doorbell->rung, FUTEX_WAIT, rung, &timeout);
	WRITE_ONCE(doorbell->listening, false);
}

static void wait_for_work(struct buffer *buffer, u64 timeout_ns)
{
	bool active = is_active(buffer), draining = active && is_drained(buffer);
	struct pollfd fds[] = { { buffer->wake_fd, POLLIN }, { buffer->spec.fd, POLLIN } };
	struct timespec timeout = timespec_of(timeout_ns);
	eventfd_t count;

	if (draining && buffer->spec.doorbell) {
		wait_for_doorbell(buffer, timeout_ns);
		return;
	}
	ppoll(fds, 1 + draining, draining || (active && buffer->spec.tend) ? &timeout : NULL, NULL);
	if (fds[0].revents)
		eventfd_read(buffer->wake_fd, &count);
}

u64 buffer_usage(struct buffer *buffer)
{
	u64 fullest = 0;

	for (u32 ring = 0; ring < wisp_ring_total(&buffer->spec.geometry); ring++) {
		const struct ring_reader *reader = &buffer->readers[ring];
		struct wisp_seal state;

		if (buffer_ring_in_use(buffer, ring) && ring_state(reader, &state))
			fullest = max(fullest, state.mark.head - min(READ_ONCE(reader->ring->tail),
								     state.mark.head));
	}
	return min(fullest, wisp_data_size(&buffer->spec.geometry));
}

u64 buffer_peak_usage(struct buffer *buffer)
{
	return max(__atomic_exchange_n(&buffer->peak_usage, 0, __ATOMIC_RELAXED),
		   buffer_usage(buffer));
}

static void *run_drain(void *opaque)
{
	struct buffer *buffer = opaque;
	const struct channel *channel = buffer->channel;
	u64 period = min(channel->switch_timer_ns ?: FLUSH_NS, channel->session->live_ns ?: -1ULL);
	u64 longest_wait = min(channel->read_timer_ns ?: FLUSH_NS, FLUSH_NS);
	u64 now = now_ns(CLOCK_MONOTONIC), flush_at = now + period;

	while (!READ_ONCE(buffer->leaving)) {
		wait_for_work(buffer, min(flush_at - now, longest_wait));
		now = now_ns(CLOCK_MONOTONIC);
		WRITE_ONCE(buffer->peak_usage, buffer_peak_usage(buffer));
		pthread_mutex_lock(&buffer->lock);
		if (is_drained(buffer) && is_active(buffer))
			drain(buffer, now >= flush_at);
		if (buffer->spec.tend)
			buffer->spec.tend(buffer);
		pthread_mutex_unlock(&buffer->lock);
		if (now >= flush_at)
			flush_at = now + period;
		session_progressed(channel->session);
	}
	return NULL;
}

void buffer_wake(struct buffer *buffer)
{
	eventfd_write(buffer->wake_fd, 1);
	if (buffer->spec.doorbell)
		ring_doorbell(buffer->spec.doorbell);
}

static void buffer_free(struct buffer *buffer)
{
	if (buffer->owns_rings)
		munmap(buffer->spec.rings, wisp_rings_size(&buffer->spec.geometry));
	cleanup_close(&buffer->wake_fd);
	events_free(&buffer->events);
	ctf_schema_free(buffer->spec.contexts);
	free((char *)buffer->spec.folder);
	free(buffer->lost_outside);
	free(buffer->readers);
	free(buffer->scratch);
	free(buffer);
}

static int set_up(struct buffer *buffer)
{
	const struct wisp_geometry *shape = &buffer->spec.geometry;
	u64 since = buffer->channel->session->clock.created;
	u32 rings = wisp_ring_total(shape);

	buffer->wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	if (buffer->wake_fd < 0)
		return fail_errno("cannot make a buffer");
	if (!buffer->spec.rings) {
		buffer->spec.rings = mmap(NULL, wisp_rings_size(shape), PROT_READ | PROT_WRITE,
					  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
		if (buffer->spec.rings == MAP_FAILED)
			return fail_errno("cannot map %s of rings",
					  show_size(wisp_rings_size(shape)).text);
		buffer->spec.doorbell = &buffer->own_doorbell;
		buffer->owns_rings = true;
	}
	buffer->lost_outside = zalloc(rings * sizeof(*buffer->lost_outside));
	buffer->readers = resize(NULL, rings, sizeof(*buffer->readers));
	for (u32 ring = 0; ring < rings; ring++)
		buffer->readers[ring] = ring_reader_of(buffer->spec.rings, shape, ring, since);
	return 0;
}

int buffer_create(struct channel *channel, const struct buffer_spec *spec, struct buffer **result)
{
	struct buffer *buffer = copy_of(&(struct buffer){ *spec, channel }, sizeof(*buffer));
	struct trace *trace = channel->session->trace;
	int error;

	buffer->spec.folder = string_copy(spec->folder);
	error = set_up(buffer);
	if (!error && trace)
		buffer->writer = writer_open(trace, buffer, &channel->totals);
	if (!error && (errno = pthread_create(&buffer->thread, NULL, run_drain, buffer)))
		error = fail_errno("cannot start a thread");
	if (error) {
		writer_close(buffer->writer);
		buffer_free(buffer);
		return error;
	}
	pthread_setname_np(buffer->thread, "wisp-drain");
	cds_list_add_tail(&buffer->link, &channel->buffers);
	*result = buffer;
	return 0;
}

void buffer_destroy(struct buffer *buffer)
{
	if (!buffer)
		return;
	WRITE_ONCE(buffer->leaving, true);
	buffer_wake(buffer);
	pthread_join(buffer->thread, NULL);
	if (buffer->writer)
		drain(buffer, true);
	writer_close(buffer->writer);
	cds_list_del(&buffer->link);
	buffer_free(buffer);
}

void buffer_mark_gap(struct buffer *buffer)
{
	pthread_mutex_lock(&buffer->lock);
	if (buffer->writer) {
		drain(buffer, true);
		writer_put(buffer->writer, 0, &(struct ring_span){ .damaged = true });
	}
	pthread_mutex_unlock(&buffer->lock);
}

void buffer_lose(struct buffer *buffer, u32 ring, u64 count)
{
	__atomic_add_fetch(&buffer->lost_outside[ring], count, __ATOMIC_RELAXED);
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
	if (error == -ENOBUFS && is_drained(buffer)) {
		pthread_mutex_lock(&buffer->lock);
		drain(buffer, false);
		pthread_mutex_unlock(&buffer->lock);
		error = wisp_plan_place(&plan, reader->ring, shape, size, time);
	}
	if (error) {
		WRITE_ONCE(reader->ring->lost, reader->ring->lost + 1);
		return;
	}
	memcpy(wisp_ring_begin(&plan, reader->ring, shape, (u8 *)reader->data, id), bytes, size);
	wisp_ring_commit(&plan, reader->ring, size);
	if (wisp_plan_turns(&plan))
		ring_doorbell(&buffer->own_doorbell);
}
