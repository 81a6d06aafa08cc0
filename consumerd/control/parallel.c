// SPDX-License-Identifier: MIT
#include "consumerd/control/parallel.h"

#include <pthread.h>
#include <sys/eventfd.h>

#include "common/base/memory.h"
#include "common/base/units.h"
#include "consumerd/control/loop.h"
#include "consumerd/session/placement.h"

#define SMALL_JOB_NS (500 * MICROSECOND)

struct parallel_job {
	u32 count;
	parallel_work *work;
	void *data;
	u32 threads_max;

	u32 next_group;
	u32 threads;
};

static int done = -1; /* an eventfd, for the one job during which the loop is served */
static bool serving;

void parallel_start_up(void)
{
	done = eventfd(0, EFD_CLOEXEC);
}

static void *help(void *job);

static bool start_helper(struct parallel_job *job, pthread_t *thread)
{
	return READ_ONCE(job->next_group) < job->count &&
	       __atomic_add_fetch(&job->threads, 1, __ATOMIC_RELAXED) <=
		       min(job->threads_max, job->count) &&
	       !pthread_create(thread, NULL, help, job);
}

/* The threads form a tree, in which each waits for those that it has started. */
static void take_part(struct parallel_job *job, u32 helpers_wanted)
{
	pthread_t helpers[2];
	u32 started = 0, group;

	while (started < helpers_wanted && start_helper(job, &helpers[started]))
		started++;
	while ((group = __atomic_fetch_add(&job->next_group, 1, __ATOMIC_RELAXED)) < job->count)
		job->work(job->data, group);
	while (started)
		pthread_join(helpers[--started], NULL);
}

static void share_out(void *job)
{
	take_part(job, 2);
}

static void *help(void *job)
{
	pthread_setname_np(pthread_self(), "wisp-helper");
	share_out(job);
	return NULL;
}

static struct parallel_job job_of(u32 count, parallel_work *work, void *data)
{
	return (struct parallel_job){ count, work, data, placement_allowed_count(), .threads = 1 };
}

void parallel_for(u32 count, parallel_work *work, void *data)
{
	struct parallel_job job = job_of(count, work, data);
	u64 alone_until = now_ns(CLOCK_MONOTONIC) + SMALL_JOB_NS;

	while (job.next_group < count && now_ns(CLOCK_MONOTONIC) < alone_until)
		work(data, job.next_group++);
	take_part(&job, job.next_group + 1 < count);
}

struct aside {
	void (*work)(void *data);
	void *data;
};

static void *lead(void *opaque)
{
	const struct aside *aside = opaque;

	pthread_setname_np(pthread_self(), "wisp-helper");
	aside->work(aside->data);
	eventfd_write(done, 1);
	return NULL;
}

void parallel_aside(void (*work)(void *data), void *data, const void *busy)
{
	struct aside aside = { work, data };
	pthread_t leader;

	if (done < 0 || serving)
		return work(data);
	serving = true;
	if (pthread_create(&leader, NULL, lead, &aside)) {
		work(data);
	} else {
		loop_serve_others(busy, done);
		eventfd_read(done, &(eventfd_t){ 0 });
		pthread_join(leader, NULL);
	}
	serving = false;
}

void parallel_for_serving(u32 count, u32 threads, parallel_work *work, void *data, const void *busy)
{
	struct parallel_job job = job_of(count, work, data);

	job.threads_max = min(job.threads_max, threads);
	parallel_aside(share_out, &job, busy);
}
