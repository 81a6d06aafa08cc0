// SPDX-License-Identifier: MIT
#include "consumerd/capture/perf_reader.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/guard.h"
#include "common/base/heap.h"
#include "common/base/units.h"
#include "common/proc/namespace.h"
#include "consumerd/control/parallel.h"
#include "consumerd/session/placement.h"

#define for_each_group(group, reader)                       \
	for (struct reader_group *group = (reader)->groups; \
	     group < (reader)->groups + (reader)->group_count; group++)

static bool is_earlier(const struct record_queue *a, const struct record_queue *b)
{
	return a->next_time < b->next_time;
}

/* Takes a run of records from the queue that is furthest behind, until another is. */
static bool take_run(struct reader_group *group, u64 until)
{
	struct record_queue **heap = group->merging.items;

	for (size_t child = 1; child < min(group->merging.count, 3); child++)
		until = min(until, heap[child]->next_time);
	if (!heap[0]->take(heap[0], until))
		return false;
	heap_sift_down(&group->merging, is_earlier);
	return true;
}

/* Returns false if a queue has ended the pass early. */
static bool merge(struct reader_group *group, u64 until)
{
	bool whole = true;

	group->merging.count = 0;
	vector_for_each(queue, &group->queues) {
		(*queue)->begin(*queue);
		if ((*queue)->next_time <= until)
			heap_push(&group->merging, *queue, is_earlier);
	}
	while (whole && group->merging.count && group->merging.items[0]->next_time <= until)
		whole = take_run(group, until);
	vector_for_each(queue, &group->queues)
		(*queue)->end(*queue);
	smp_store_release(&group->done_until, whole ? until : group->merging.items[0]->next_time);
	return whole;
}

/* Another group may have got further since the caller read the clock. */
static void read_sideband(struct perf_reader *reader, u64 until, bool flush)
{
	GUARD(&reader->sideband->lock);

	if (until <= reader->sideband->done_until && !flush)
		return;
	until = max(until, reader->sideband->done_until);
	merge(reader->sideband, until);
	reader->after_sideband(reader, until, flush);
}

static bool make_pass(struct reader_group *group, bool flush)
{
	u64 until = perf_clock_update(&group->clock);

	read_sideband(group->reader, until, flush);
	group->tasks.complete_until = until;
	return merge(group, until);
}

static bool has_backlog(const struct reader_group *group)
{
	vector_for_each(queue, &group->queues)
		if ((*queue)->has_backlog)
			return true;
	return false;
}

static void *run(void *data)
{
	struct reader_group *group = data;
	struct perf_reader *reader = group->reader;
	struct epoll_event ready[16];
	bool hurry = false;

	placement_hurry_this_thread();
	while (!READ_ONCE(reader->leaving)) {
		epoll_wait(group->poller, ready, ARRAY_SIZE(ready),
			   hurry ? 1 : READ_ONCE(reader->period_ms));
		pthread_mutex_lock(&group->lock);
		hurry = !make_pass(group, false) || has_backlog(group);
		pthread_mutex_unlock(&group->lock);
	}
	return NULL;
}

/* Edge-triggered, because a BPF ring is readable whenever it is not empty. */
static void wake_for(struct reader_group *group, int fd)
{
	epoll_ctl(group->poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){ EPOLLIN | EPOLLET });
}

static int start_thread(struct reader_group *group)
{
	int error;

	if (group->started)
		return 0;
	group->poller = epoll_create1(EPOLL_CLOEXEC);
	group->wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	error = group->poller < 0 || group->wake_fd < 0 ? fail_errno("cannot wait for events") : 0;
	error = error ?: placement_start_thread(&group->thread, "perf", group->number, run, group);
	if (error) {
		cleanup_close(&group->poller);
		cleanup_close(&group->wake_fd);
		return error;
	}
	wake_for(group, group->wake_fd);
	group->started = true;
	return 0;
}

/* The sideband has no thread of its own. */
static struct reader_group *woken_for(struct reader_group *group)
{
	return group == group->reader->sideband ? group->reader->groups : group;
}

int perf_reader_add(struct reader_group *group, struct record_queue *queue)
{
	int error = start_thread(woken_for(group));

	if (error)
		return error;
	queue->group = group;
	*vector_add(&group->queues) = queue;
	wake_for(woken_for(group), queue->fd);
	return 0;
}

void perf_reader_remove(struct record_queue *queue)
{
	struct reader_group *group = steal(queue->group);

	if (!group)
		return;
	epoll_ctl(woken_for(group)->poller, EPOLL_CTL_DEL, queue->fd, NULL);
	vector_for_each(each, &group->queues)
		if (*each == queue)
			vector_remove(&group->queues, each);
}

static void flush_group(void *reader, u32 number)
{
	struct reader_group *group = &((struct perf_reader *)reader)->groups[number];

	if (group->started)
		make_pass(group, true);
}

void perf_reader_flush(struct perf_reader *reader)
{
	u64 now = perf_reader_now(reader);

	/* A group that has to wait for another goes on in the next round. */
	while (perf_reader_horizon(reader) < now)
		parallel_for(reader->group_count, flush_group, reader);
}

u64 perf_reader_horizon(const struct perf_reader *reader)
{
	u64 horizon = PERF_NEVER;

	for_each_group(group, reader)
		if (group->started)
			horizon = min(horizon, smp_load_acquire(&group->done_until));
	return horizon;
}

bool perf_reader_others_reached(const struct sample_context *context)
{
	bool reached = true;

	for_each_group(group, context->group->reader) {
		if (group == context->group || !group->started ||
		    smp_load_acquire(&group->done_until) >= context->perf_time)
			continue;
		eventfd_write(group->wake_fd, 1);
		reached = false;
	}
	return reached;
}

struct reader_group *perf_reader_group_of(const struct perf_reader *reader, u32 cpu)
{
	return &reader->groups[topology()->group_of[cpu] % reader->group_count];
}

u64 perf_reader_now(const struct perf_reader *reader)
{
	return now_ns(perf_clock_id(&reader->clock)) - time_namespace_offset();
}

u64 perf_reader_session_time(const struct perf_reader *reader, u64 perf_time)
{
	struct perf_clock clock = reader->clock;

	perf_clock_update(&clock);
	return perf_clock_convert(&clock, perf_time);
}

struct perf_reader *perf_reader_lock(struct perf_reader *reader)
{
	for_each_group(group, reader)
		pthread_mutex_lock(&group->lock);
	return reader;
}

void perf_reader_unlock(struct perf_reader *const *reader)
{
	for_each_group(group, *reader)
		pthread_mutex_unlock(&group->lock);
}

void perf_reader_open(struct perf_reader *reader, struct tasks *tasks, bool cycles)
{
	/* In a pid namespace, tasks' global ids are learnt from their samples, in time order. */
	reader->group_count = processes_namespaced(&(struct stat){}) ? 1 : topology()->groups;
	reader->groups = zalloc_apart(struct reader_group, reader->group_count + 1);
	reader->sideband = &reader->groups[reader->group_count];
	perf_clock_start(&reader->clock, cycles);
	for (struct reader_group *group = reader->groups; group <= reader->sideband; group++) {
		group->reader = reader;
		group->number = group - reader->groups;
		group->clock = reader->clock;
		group->tasks.tasks = tasks;
	}
}

void perf_reader_close(struct perf_reader *reader)
{
	WRITE_ONCE(reader->leaving, true);
	for_each_group(group, reader)
		if (group->started)
			eventfd_write(group->wake_fd, 1);
	for_each_group(group, reader) {
		if (!group->started)
			continue;
		placement_join_thread(group->thread);
		close(group->poller);
		close(group->wake_fd);
	}
	for (struct reader_group *group = reader->groups; group <= reader->sideband; group++) {
		free(group->queues.items);
		free(group->merging.items);
		text_free(&group->scratch);
	}
	free(reader->groups);
	*reader = (struct perf_reader){};
}
