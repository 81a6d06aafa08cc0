// SPDX-License-Identifier: MIT
#include "consumerd/capture/pump.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/units.h"
#include "consumerd/capture/uevents.h"
#include "consumerd/drain/drain.h"

#define PERIOD_MS 10
#define TICKS_A_SECOND_MIN 100
#define NICENESS (-10) /* what it records cannot wait for it */

void descriptors_close(descriptor_list *descriptors)
{
	vector_for_each(fd, descriptors)
		close(*fd);
	free(descriptors->items);
	*descriptors = (descriptor_list){};
}

static u32 cpu_count(const struct pump *pump)
{
	return pump->channel->geometry.cpus;
}

/* They are later than the last record that found room. */
static void lose_samples(struct pump *pump, u32 cpu, u64 count, u64 end)
{
	if (!count)
		return;
	buffer_lose_between(pump->recorder.buffer, cpu, count, pump->cpus[cpu].heard_until, end);
	session_note(pump->channel->session, "%s",
		     session_set_loss(pump->channel->session, LOSS_SAMPLES, 0));
}

static void mark_gap(struct pump *pump, u32 cpu, u64 begin, u64 end, const char *reason)
{
	if (!pump->recorder.buffer)
		return;
	drain_note_gap_between(pump->recorder.buffer, cpu, begin, end);
	session_note(pump->channel->session, "%s", reason);
}

static void take_change(struct pump *pump, u32 cpu, const struct perf_event_header *record)
{
	struct processes *processes = pump->processes;
	autofree char *reason = NULL;

	processes->detached = 0;
	processes_take(processes, record);
	if (!processes->detached || !pump->take_sample || !processes->target->pid)
		return;
	reason = string_printf(PERF_DETACHED_GAP, processes_name(processes, processes->detached));
	mark_gap(pump, cpu, pump_record_time(pump), session_now(pump->channel->session), reason);
}

/* A record of a loss counts forks and mappings too, so it gives only the most that it was about. */
static void count_losses(struct pump *pump, u32 cpu, u64 most, u64 end)
{
	u64 *undated = &pump->cpus[cpu].undated;

	vector_for_each(count, &pump->loss_counts)
		if (count->cpu == cpu)
			*undated += perf_take_lost(count->fd, &count->lost);
	most = min(most, *undated);
	*undated -= most;
	lose_samples(pump, cpu, most, end);
}

static void take(struct pump *pump, u32 cpu, const struct perf_event_header *record)
{
	struct cursor body = perf_record_body(record);
	struct origin origin = { .cpu_id = cpu };
	u64 id = cursor_get(&body, u64), time = pump_record_time(pump);

	if (record->type == PERF_RECORD_SAMPLE) {
		origin.pid = cursor_get(&body, u32);
		origin.tid = cursor_get(&body, u32);
		origin.time = perf_clock_convert(&pump->clock, cursor_get(&body, u64));
		pump->take_sample(pump, id, &origin, body);
	} else if (record->type == PERF_RECORD_THROTTLE) {
		/* That lasts until the next tick. */
		mark_gap(pump, cpu, time,
			 time + pump->channel->session->clock.frequency / TICKS_A_SECOND_MIN,
			 "the kernel held samples back, and the trace marks the gaps; sample "
			 "less often, or raise kernel.perf_event_max_sample_rate");
	} else if (record->type != PERF_RECORD_LOST) {
		take_change(pump, cpu, record);
	} else if (pump->counts_lost) {
		count_losses(pump, cpu, cursor_get(&body, u64), time);
	} else if (pump->take_sample) {
		lose_samples(pump, cpu, cursor_get(&body, u64), time);
	} else {
		pump->overrun = true;
		mark_gap(pump, BUFFER_EVERY_CPU, pump->cpus[cpu].heard_until, time,
			 "processes started too fast to follow; some may be missing");
	}
	pump->cpus[cpu].heard_until = time;
}

static void look(struct pump *pump)
{
	pump->horizon = perf_clock_update(&pump->clock);
	pump->next_time = 0;
	for (u32 cpu = 0; cpu < cpu_count(pump); cpu++)
		perf_ring_refresh(&pump->rings[cpu]);
}

void pump_catch_up(struct pump *pump, u64 time)
{
	if (unlikely(time > pump->horizon))
		look(pump);
	while (unlikely(pump->next_time <= time)) {
		struct perf_ring *first = NULL;
		const struct perf_event_header *record;

		pump->next_time = PERF_NEVER;
		for (struct perf_ring *ring = pump->rings; ring < pump->rings + cpu_count(pump);
		     ring++) {
			u64 next = perf_record_time(perf_ring_peek(ring));

			if (next < pump->next_time) {
				pump->next_time = next;
				first = ring;
			}
		}
		if (pump->next_time > time)
			break;
		record = perf_ring_peek(first);
		take(pump, first - pump->rings, record);
		perf_ring_take(first, record);
		perf_ring_refresh(first);
	}
}

void pump_drain(struct pump *pump)
{
	u64 now;

	look(pump);
	now = pump->horizon;
	if (pump->take_others)
		pump->take_others(pump);
	pump_catch_up(pump, now);
}

static void *run_pump(void *data)
{
	struct pump *pump = data;
	struct epoll_event ready[16];
	int pause = PERIOD_MS;
	eventfd_t count;

	setpriority(PRIO_PROCESS, gettid(), NICENESS);
	while (eventfd_read(pump->leave, &count)) {
		int woken = epoll_wait(pump->poller, ready, ARRAY_SIZE(ready), pause);
		u64 start = now_ns(CLOCK_MONOTONIC);

		pthread_mutex_lock(&pump->lock);
		pump_drain(pump);
		for (int i = 0; i < woken; i++)
			if (ready[i].data.fd == pump->uevents)
				pump_take_uevents(pump);
		pthread_mutex_unlock(&pump->lock);
		/* A ring that is still past its mark does not wake anybody again. */
		pause = now_ns(CLOCK_MONOTONIC) - start > 2 * MILLISECOND ? 1 : PERIOD_MS;
	}
	return NULL;
}

/* On the edge: a BPF ring is readable whenever it is not empty, an ended event for good. */
static void wake_for(struct pump *pump, int fd)
{
	epoll_ctl(pump->poller, EPOLL_CTL_ADD, fd,
		  &(struct epoll_event){ EPOLLIN | EPOLLET, .data.fd = fd });
}

/* Asks a sampling event to count its losses, if the kernel can. */
static int open_event(struct pump *pump, struct perf_event_attr attributes, pid_t tid, u32 cpu,
		      const char *what)
{
	int fd;

	attributes.read_format = attributes.sample_period ? PERF_FORMAT_LOST : 0;
	fd = perf_open(&attributes, tid, cpu, what);
	if (!attributes.read_format)
		return fd;
	if (fd >= 0) {
		*vector_add(&pump->loss_counts) = (struct loss_count){ fd, cpu };
		pump->counts_lost = true;
	}
	attributes.read_format = 0;
	return fd == -EINVAL ? perf_open(&attributes, tid, cpu, what) : fd;
}

/* The first event of each CPU gets the ring, which holds on to it however soon it is dropped. */
static int give_ring(struct pump *pump, u32 cpu, int fd)
{
	struct perf_ring *ring = &pump->rings[cpu];

	if (ring->control)
		return perf_ring_share(ring, fd);
	fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (fd < 0)
		return fail_errno("cannot keep a perf event");
	*vector_add(&pump->descriptors) = fd;
	wake_for(pump, fd);
	return perf_ring_map(ring, fd, pump->ring_size);
}

/* An offline CPU or a thread that has ended is no failure, but leaves @fd negative. */
static int open_on_cpu(struct pump *pump, struct perf_event_attr attributes, pid_t tid, u32 cpu,
		       const char *what, int *fd)
{
	attributes.sample_type |= PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	attributes.sample_id_all = 1;
	attributes.inherit = tid > 0;
	perf_clock_choose(&pump->clock, &attributes);
	*fd = open_event(pump, attributes, tid, cpu, what);
	if (*fd < 0)
		return *fd == -ENODEV || *fd == -ESRCH ? 0 : *fd;
	return give_ring(pump, cpu, *fd);
}

static int open_for_task(struct pump *pump, struct perf_event_attr *attributes, pid_t tid,
			 const char *what, descriptor_list *descriptors)
{
	int error = 0, fd;

	for (u32 cpu = 0; !error && cpu < cpu_count(pump); cpu++) {
		error = open_on_cpu(pump, *attributes, tid, cpu, what, &fd);
		if (fd >= 0)
			*vector_add(descriptors) = fd;
	}
	return error;
}

int pump_add_event(struct pump *pump, struct perf_event_attr *attributes, const char *what,
		   descriptor_list *descriptors)
{
	pid_t target = pump->channel->session->target.pid;
	autofree pid_list family = {}, threads = {};
	int error = 0;

	if (!target)
		return open_for_task(pump, attributes, -1, what, descriptors);
	process_family(target, &family);
	vector_for_each(pid, &family)
		process_threads(*pid, &threads);
	vector_for_each(tid, &threads)
		error = error ?: open_for_task(pump, attributes, *tid, what, descriptors);
	if (!error && !descriptors->count)
		return fail(-ESRCH, "process %d has exited", target);
	return error;
}

void pump_drop_events(struct pump *pump, descriptor_list *descriptors)
{
	size_t kept = 0, dropped = 0;
	u64 now;

	vector_for_each(fd, descriptors)
		ioctl(*fd, PERF_EVENT_IOC_DISABLE, 0);
	now = session_now(pump->channel->session);
	pump_drain(pump);
	/* A record of a loss comes only with the ring's next record. */
	for (u32 cpu = 0; cpu < cpu_count(pump); cpu++) {
		if (pump->counts_lost)
			count_losses(pump, cpu, -1ULL, now);
		else if (pump->rings[cpu].ends_full)
			mark_gap(
				pump, cpu, pump->cpus[cpu].heard_until, now,
				"the last samples may have found no room; the trace marks the gap");
	}
	/* Both lists are in the order of opening. */
	vector_for_each(count, &pump->loss_counts) {
		if (dropped < descriptors->count && count->fd == descriptors->items[dropped])
			dropped++;
		else
			pump->loss_counts.items[kept++] = *count;
	}
	pump->loss_counts.count = kept;
	descriptors_close(descriptors);
}

static struct perf_event_attr watcher_attributes(const struct pump *pump)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.exclude_kernel = 1,
		.watermark = 1,
		.wakeup_watermark = pump->take_others ? 1 : pump->ring_size / 8,
	};

	processes_ask(&attributes);
	return attributes;
}

static int watch_cpu(struct pump *pump, u32 cpu, const char *what)
{
	int *watcher = &pump->watchers[cpu];

	if (*watcher >= 0) {
		ioctl(*watcher, PERF_EVENT_IOC_DISABLE, 0);
		close(*watcher);
	}
	return open_on_cpu(pump, watcher_attributes(pump), -1, cpu, what, watcher);
}

/* A CPU that goes offline takes the machine's events with it for good. A thread's own live on. */
static void renew_cpu(struct pump *pump, u32 cpu)
{
	autofree char *reason = string_printf(UEVENT_CPU_GAP, cpu);
	const struct session *session = pump->channel->session;
	u64 heard_until = pump->cpus[cpu].heard_until, reopened;

	if (watch_cpu(pump, cpu, "processes") && pump->recorder.buffer)
		session_note(pump->channel->session, "CPU %u is not watched: %s", cpu, failure());
	pump_drain(pump);
	processes_scan_target(pump->processes);
	reopened = session_now(session);
	/* That opens its events anew on every CPU. */
	if (pump->cpu_came_online)
		pump->cpu_came_online(pump);
	mark_gap(pump, cpu, heard_until, session_now(session), reason);
	for (u32 other = 0; pump->cpu_came_online && other < cpu_count(pump); other++)
		if (other != cpu && pump->watchers[other] >= 0)
			mark_gap(pump, other, reopened, session_now(session), reason);
}

void pump_take_uevents(struct pump *pump)
{
	bool loaded = false;

	for (struct uevent event; uevents_next(pump->uevents, &event);) {
		loaded |= event.module;
		if (pump->watches_all && (u32)event.cpu < cpu_count(pump))
			renew_cpu(pump, event.cpu);
	}
	if (loaded && pump->module_loaded)
		pump->module_loaded(pump);
}

/* Without privileges, only the target can be watched. */
static int watch_processes(struct pump *pump, const char *what)
{
	const struct target *target = &pump->channel->session->target;
	struct perf_event_attr attributes = watcher_attributes(pump);
	int error = 0;

	for (u32 cpu = 0; !error && cpu < cpu_count(pump); cpu++)
		error = watch_cpu(pump, cpu, what);
	pump->watches_all = !error;
	if (error == -EACCES && target->pid)
		error = pump_add_event(pump, &attributes, what, &pump->descriptors);
	if (error || !target->pid)
		return error;
	processes_scan_target(pump->processes);
	processes_get(pump->processes, target->pid)->waiting = target->launched;
	return 0;
}

static void release(struct pump *pump)
{
	for (u32 cpu = 0; cpu < cpu_count(pump); cpu++) {
		perf_ring_unmap(&pump->rings[cpu]);
		cleanup_close(&pump->watchers[cpu]);
	}
	free(pump->rings);
	free(pump->cpus);
	free(pump->watchers);
	cleanup_close(&pump->uevents);
	free(steal(pump->loss_counts.items));
	pump->loss_counts.count = 0;
	descriptors_close(&pump->descriptors);
	cleanup_close(&pump->poller);
	cleanup_close(&pump->leave);
	pump->channel = NULL;
}

static int try_start(struct pump *pump, struct channel *channel, const char *what)
{
	int error;

	pump->channel = channel;
	pump->rings = zalloc(cpu_count(pump) * sizeof(*pump->rings));
	pump->cpus = zalloc(cpu_count(pump) * sizeof(*pump->cpus));
	pump->watchers = zalloc(cpu_count(pump) * sizeof(*pump->watchers));
	for (u32 cpu = 0; cpu < cpu_count(pump); cpu++)
		pump->watchers[cpu] = -1;
	pump->uevents = uevents_open();
	pump->poller = epoll_create1(EPOLL_CLOEXEC);
	pump->leave = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	perf_clock_start(&pump->clock, channel->session->clock.cycles);
	error = pump->poller < 0 || pump->leave < 0 ? fail_errno("cannot wait for events") : 0;
	error = error ?: watch_processes(pump, what);
	wake_for(pump, pump->leave);
	wake_for(pump, pump->uevents);
	if (pump->take_others)
		wake_for(pump, pump->others_fd);
	if (!error && (errno = pthread_create(&pump->thread, NULL, run_pump, pump)))
		error = fail_errno("cannot start a thread");
	if (error)
		release(pump);
	else
		pthread_setname_np(pump->thread, "wisp-pump");
	return error;
}

/* The user's other processes may have taken some of what can be locked, which only a try shows. */
static int start(struct pump *pump, struct channel *channel, const char *what)
{
	int error;

	pump->ring_size = perf_ring_affordable(pump->ring_size);
	while ((error = try_start(pump, channel, what)) == -EPERM &&
	       pump->ring_size > PERF_RING_MIN)
		pump->ring_size /= 2;
	return error;
}

static void close_recorder(struct pump *pump)
{
	if (pump->recorder.buffer)
		recorder_close(&pump->recorder);
	pump->recorder = (struct recorder){};
}

int pump_open(struct pump *pump, struct channel *channel, const char *folder,
	      const char *const *implied)
{
	int error = recorder_open(&pump->recorder, channel, folder, implied);

	if (!error) {
		pump->processes = &pump->recorder.stacks->processes;
		error = start(pump, channel, folder);
	}
	if (error)
		close_recorder(pump);
	return error;
}

int pump_watch(struct pump *pump, struct channel *channel)
{
	return start(pump, channel, "processes");
}

void pump_close(struct pump *pump)
{
	if (!pump->channel)
		return;
	eventfd_write(pump->leave, 1);
	pthread_join(pump->thread, NULL);
	release(pump);
	close_recorder(pump);
}

static void drain_then(struct pump *pump, void (*operation)(struct stacks *stacks))
{
	if (!pump->channel)
		return;
	pthread_mutex_lock(&pump->lock);
	pump_drain(pump);
	operation(pump->recorder.stacks);
	pthread_mutex_unlock(&pump->lock);
}

void pump_flush(struct pump *pump)
{
	drain_then(pump, stacks_flush);
}

void pump_restate(struct pump *pump)
{
	drain_then(pump, stacks_restate);
}
