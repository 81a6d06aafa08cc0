// SPDX-License-Identifier: MIT
/* Opens, switches and closes an evlist's rings and events. */
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/base/error.h"
#include "consumerd/capture/target.h"
#include "consumerd/session/session.h"

#define OPEN_TRIES 4

/* Those that have a ring. */
#define for_each_cpu(cpu, evlist)                                                              \
	for (struct evlist_cpu *cpu = (evlist)->cpus; cpu < (evlist)->cpus + topology()->cpus; \
	     cpu++)                                                                            \
		if (cpu->ring.control)

/* Every record then has its time where perf_record_time() looks for it. */
static struct perf_event_attr complete(const struct evlist *evlist,
				       struct perf_event_attr attributes)
{
	attributes.sample_type |= PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	attributes.sample_id_all = attributes.use_clockid = 1;
	attributes.clockid = perf_clock_id(&evlist->target->reader.clock);
	attributes.read_format |= evlist->counts_lost ? PERF_FORMAT_LOST : 0;
	return attributes;
}

/* A dummy event owns each ring. Without privileges, the daemon opens it on itself. */
static int open_owner(struct evlist *evlist, u32 cpu, const char *what)
{
	struct perf_event_attr attributes = complete(
		evlist, (struct perf_event_attr){
				.type = PERF_TYPE_SOFTWARE,
				.config = PERF_COUNT_SW_DUMMY,
				.exclude_kernel = 1,
				.watermark = 1,
				.wakeup_watermark = evlist->watermark ?: evlist->ring_size / 8,
			});
	int fd = perf_open(&attributes, -1, cpu, what);

	if (fd == -EACCES)
		fd = perf_open(&attributes, getpid(), cpu, what);
	if (fd != -EINVAL || !evlist->counts_lost)
		return fd;
	evlist->counts_lost = false; /* before Linux 6.0 */
	return open_owner(evlist, cpu, what);
}

/* An offline CPU is no failure. */
static int open_ring(struct evlist_cpu *cpu, const char *what)
{
	struct evlist *evlist = cpu->evlist;
	struct perf_reader *reader = &evlist->target->reader;
	autoclose int fd = open_owner(evlist, cpu->number, what);
	int error = fd < 0 ? fd : perf_ring_map(&cpu->ring, fd, evlist->ring_size);

	cpu->last_record = perf_reader_now(reader);
	if (error)
		return error == -ENODEV ? 0 : error;
	cpu->queue = evlist_queue(steal_fd(fd));
	return perf_reader_add(evlist == &evlist->target->sideband ?
				       reader->sideband :
				       perf_reader_group_of(reader, cpu->number),
			       &cpu->queue);
}

static void close_rings(struct evlist *evlist)
{
	for_each_cpu(cpu, evlist) {
		perf_reader_remove(&cpu->queue);
		perf_ring_unmap(&cpu->ring);
		close(cpu->queue.fd);
	}
}

/* Those of @evsel, or with NULL all. */
static void close_fds(struct evlist_cpu *cpu, const struct evsel *evsel)
{
	size_t kept = 0;

	vector_for_each(fd, &cpu->fds) {
		if (evsel && fd->evsel != evsel) {
			cpu->fds.items[kept++] = *fd;
			continue;
		}
		ioctl(fd->fd, PERF_EVENT_IOC_DISABLE, 0);
		evlist_read_lost(cpu, fd);
		if (fd->evsel->attributes.type == PERF_TYPE_SOFTWARE)
			close(fd->fd);
		else
			perf_close_later(fd->fd);
	}
	cpu->fds.count = kept;
}

static void release(struct evlist *evlist)
{
	for_each_cpu(cpu, evlist) {
		close_fds(cpu, NULL);
		free(cpu->fds.items);
	}
	close_rings(evlist);
	tasks_unobserve(&evlist->target->tasks, &evlist->observer);
	cds_list_del(&evlist->link);
	free(evlist->cpus);
	free(evlist->evsels.items);
	*evlist = (struct evlist){};
}

int evlist_open(struct evlist *evlist, struct target *target, const char *what)
{
	int error;

	evlist->target = target;
	evlist->counts_lost = !evlist->reads_groups;
	evlist->cpus = zalloc_apart(struct evlist_cpu, topology()->cpus);
	evlist->observer.detached = evlist_take_detachment;
	tasks_observe(&target->tasks, &evlist->observer);
	cds_list_add_tail(&evlist->link, &target->evlists);
	/* The user's other processes may hold some of the lockable memory, so try smaller rings. */
	for (evlist->ring_size = perf_ring_size_within_limit(evlist->ring_size);;
	     evlist->ring_size /= 2) {
		error = 0;
		for (u32 cpu = 0; !error && cpu < topology()->cpus; cpu++) {
			evlist->cpus[cpu] = (struct evlist_cpu){ .evlist = evlist, .number = cpu };
			error = open_ring(&evlist->cpus[cpu], what);
		}
		if (error != -EPERM || evlist->ring_size <= PERF_RING_MIN)
			break;
		close_rings(evlist);
	}
	if (error)
		release(evlist);
	return error;
}

void evlist_close(struct evlist *evlist)
{
	if (evlist->target) {
		READER_GUARD(&evlist->target->reader);

		release(evlist);
	}
}

int evlist_fd(const struct evlist *evlist, const struct evsel *evsel, u32 cpu)
{
	vector_for_each(fd, &evlist->cpus[cpu].fds)
		if (fd->evsel == evsel)
			return fd->fd;
	return -1;
}

/* A thread that has exited, or an offline CPU, is no failure. */
static int open_fd(struct evlist_cpu *cpu, struct evsel *evsel, pid_t tid)
{
	struct perf_event_attr attributes = complete(cpu->evlist, evsel->attributes);
	int leader = evsel->leader ? evlist_fd(cpu->evlist, evsel->leader, cpu->number) : -1;
	const struct target *target = cpu->evlist->target;
	bool in_cgroup = target->cgroup && !evsel->whole_host;
	struct perf_fd *added;
	int fd;

	attributes.inherit = evsel->per_thread;
	fd = perf_open_in_group(&attributes, in_cgroup ? target->folder.fd : tid, cpu->number,
				leader, in_cgroup ? PERF_FLAG_PID_CGROUP : 0, evsel->name);
	if (fd == -ENOENT && in_cgroup && evsel->auxiliary)
		return fail(
			-EOPNOTSUPP,
			"perf does not know the cgroup '%s' until some controller is enabled in "
			"the root's cgroup.subtree_control",
			target->cgroup);
	if (fd < 0)
		return fd == -ESRCH || fd == -ENODEV ? 0 : fd;
	/* The kernel's ids only grow, so the list stays in order. */
	added = vector_add(&cpu->fds);
	*added = (struct perf_fd){ .fd = fd, .evsel = evsel };
	if (ioctl(fd, PERF_EVENT_IOC_ID, &added->id) ||
	    (evsel->filter && ioctl(fd, PERF_EVENT_IOC_SET_FILTER, evsel->filter)) ||
	    ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, cpu->queue.fd))
		return fail_errno("cannot set up the perf event for '%s'", evsel->name);
	return evsel->opened ? evsel->opened(evsel, cpu->number, fd) : 0;
}

static int open_on_cpu(struct evlist_cpu *cpu, struct evsel *evsel)
{
	autofree pid_list threads = {};
	int error = 0;

	if (!evsel->per_thread)
		return open_fd(cpu, evsel, -1);
	tasks_list_followed(&cpu->evlist->target->tasks, &threads);
	vector_for_each(tid, &threads)
		error = error ?: open_fd(cpu, evsel, *tid);
	return error;
}

/* Those of @evsel, or with NULL all. Off in reverse, so that evsels nest in time. */
static void switch_fds(struct evlist_cpu *cpu, const struct evsel *evsel, bool on)
{
	const struct evsel *leader = NULL;

	for (size_t i = 0; i < cpu->fds.count; i++) {
		const struct perf_fd *fd = &cpu->fds.items[on ? i : cpu->fds.count - 1 - i];

		if (!fd->evsel->attributes.disabled || (evsel && fd->evsel != evsel))
			continue;
		ioctl(fd->fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
		leader = fd->evsel->leader ?: leader;
	}
	/* A tracepoint that is enabled in a running group may wait until that is next scheduled. */
	if (on && leader) {
		ioctl(evlist_fd(cpu->evlist, leader, cpu->number), PERF_EVENT_IOC_DISABLE, 0);
		ioctl(evlist_fd(cpu->evlist, leader, cpu->number), PERF_EVENT_IOC_ENABLE, 0);
	}
}

static void close_evsel(struct evlist *evlist, const struct evsel *evsel)
{
	for_each_cpu(cpu, evlist)
		close_fds(cpu, evsel);
}

static int open_evsel(struct evlist *evlist, struct evsel *evsel)
{
	int error = 0;

	for_each_cpu(cpu, evlist)
		error = error ?: open_on_cpu(cpu, evsel);
	return error;
}

/* While the sideband itself is being opened, only /proc knows of them all. */
static u64 count_births(struct evlist *evlist)
{
	struct target *target = evlist->target;

	perf_reader_flush(&target->reader);
	if (evlist == &target->sideband)
		target_scan(target, false);
	return target->tasks.births;
}

/* A task that is born meanwhile may inherit all of its parent's descriptors, some or none. */
static int open_inherited(struct evlist *evlist, struct evsel *evsel)
{
	for (int try = 1;; try++) {
		u64 births = count_births(evlist);
		int error = open_evsel(evlist, evsel);

		if (error || births == count_births(evlist))
			return error;
		if (try == OPEN_TRIES)
			break;
		close_evsel(evlist, evsel);
	}
	evsel->partial = true;
	session_note(evlist->target->session,
		     "threads or processes kept starting while events were being enabled; the "
		     "events of some may be missing");
	return 0;
}

int evlist_add(struct evlist *evlist, struct evsel *evsel)
{
	u64 begin = perf_reader_now(&evlist->target->reader);
	int error;

	if (evsel->attributes.sample_type & ~EVSEL_SAMPLE_TYPES)
		return fail(-ENOTSUP, "the samples of '%s' cannot be read", evsel->name);
	error = evsel->per_thread ? open_inherited(evlist, evsel) : open_evsel(evlist, evsel);
	if (error) {
		close_evsel(evlist, evsel);
		return error;
	}
	*vector_add(&evlist->evsels) = evsel;
	evlist->has_samples |= !evsel->auxiliary;
	if (!evlist->enabled)
		return 0;
	for_each_cpu(cpu, evlist)
		switch_fds(cpu, evsel, true);
	evlist_review_threads(evlist, begin, false);
	return 0;
}

void evlist_remove(struct evlist *evlist, struct evsel *evsel)
{
	if (evlist->enabled) {
		for_each_cpu(cpu, evlist)
			switch_fds(cpu, evsel, false);
		perf_reader_flush(&evlist->target->reader);
	}
	close_evsel(evlist, evsel);
	vector_for_each(each, &evlist->evsels)
		if (*each == evsel)
			vector_remove(&evlist->evsels, each);
	evlist_review_threads(evlist, perf_reader_now(&evlist->target->reader), false);
}

void evlist_enable(struct evlist *evlist, bool on)
{
	struct perf_reader *reader = &evlist->target->reader;
	u64 begin = perf_reader_now(reader);

	if (on == evlist->enabled)
		return;
	for_each_cpu(cpu, evlist)
		switch_fds(cpu, NULL, on);
	if (!on)
		perf_reader_flush(reader);
	for_each_cpu(cpu, evlist) {
		if (on)
			cpu->last_record = cpu->last_cpu_sample = begin;
		else
			evlist_settle_losses(cpu, true);
	}
	evlist->enabled = on;
	evlist_review_threads(evlist, on ? begin : perf_reader_now(reader), false);
}

u64 evlist_count(const struct evlist *evlist, const struct evsel *evsel)
{
	u64 total = 0, counts[2];

	for_each_cpu(cpu, evlist)
		vector_for_each(fd, &cpu->fds)
			if (fd->evsel == evsel && read(fd->fd, counts, sizeof(counts)) > 0)
				total += counts[0];
	return total;
}

/* A CPU that goes offline takes its own events with it for good. Those of threads live on. */
void evlist_cpu_online(struct evlist *evlist, u32 number, u64 offline_at)
{
	struct evlist_cpu *cpu = &evlist->cpus[number];
	struct session *session = evlist->target->session;
	u64 since = cpu->last_record;
	int error = cpu->ring.control ? 0 : open_ring(cpu, "a new CPU");

	cpu->interruptions++;
	vector_for_each(evsel, &evlist->evsels) {
		if (!(*evsel)->per_thread)
			close_fds(cpu, *evsel);
		if (!(*evsel)->per_thread && !(*evsel)->auxiliary)
			since = min(since, cpu->last_cpu_sample);
		if (!error && cpu->ring.control && evlist_fd(evlist, *evsel, number) < 0)
			error = open_on_cpu(cpu, *evsel);
	}
	cpu->last_cpu_sample = perf_reader_now(&evlist->target->reader);
	if (error)
		session_note(session, "CPU %u is not traced: %s", number, failure());
	if (!evlist->enabled || !evlist->buffer)
		return;
	switch_fds(cpu, NULL, true);
	evlist_mark_gap(evlist, number, max(since, offline_at),
			perf_reader_now(&evlist->target->reader));
	session_note(session, HOTPLUG_GAP, number);
}
