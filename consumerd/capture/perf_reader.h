/* SPDX-License-Identifier: MIT */
/*
 * The perf reader empties the kernel's rings, perf's and BPF's, for all sources of a session. Like
 * the drainers, it has a thread for each group of CPUs. A session's target owns it.
 *
 * In one pass, a group's thread
 *   1. reads the clock. Whatever caused a record older than that is in a ring by now;
 *   2. takes all CPUs' sideband records up to that time, so that the task table is ready;
 *   3. takes its own queues' records up to that time, merged in time order.
 *
 * The control thread takes every group's lock to change what they read. Locks are taken in the
 * order: groups, sideband, symbols (stacks.c), task table.
 */
#ifndef WISP_CONSUMERD_CAPTURE_PERF_READER_H
#define WISP_CONSUMERD_CAPTURE_PERF_READER_H

#include "consumerd/capture/perf_clock.h"
#include "consumerd/capture/tasks.h"
#include "consumerd/drain/topology.h"
#include "core/ring.h"

struct reader_group;

/* One of the kernel's rings. Its owner embeds it. The functions are called under a group's lock. */
struct record_queue {
	/* Before a pass: looks for new records, and sets `next_time`. */
	void (*begin)(struct record_queue *queue);
	/* Takes those up to @until, and sets `next_time`. Returns false to end the pass early. */
	bool (*take)(struct record_queue *queue, u64 until);
	/* After a pass: gives room back to the kernel, and accounts for losses. */
	void (*end)(struct record_queue *queue);
	int fd; /* readable when a pass is due */

	struct reader_group *group;
	u64 next_time;	  /* of its next record, on perf's clock; or PERF_NEVER */
	bool has_backlog; /* `end` sets it if the next pass is due, and `fd` will not say so */
};

struct reader_group {
	struct perf_reader *reader;
	u32 number;
	u64 done_until; /* it has taken every record that is older */

	pthread_mutex_t lock; /* over the following */
	VECTOR(struct record_queue *) queues, merging;
	struct perf_clock clock;
	struct task_cache tasks;
	struct text scratch; /* for whoever takes a record */

	pthread_t thread; /* from its first queue on */
	int poller, wake_fd;
	bool started;
} __aligned(WISP_CACHE_LINE);

struct perf_reader {
	/* Called after step 2, under the sideband's lock. @flush is set in perf_reader_flush(). */
	void (*after_sideband)(struct perf_reader *reader, u64 now, bool flush);
	u32 period_ms; /* between passes, at most */

	struct perf_clock clock; /* as it was at the start */
	struct reader_group *sideband;
	struct reader_group *groups;
	u32 group_count;
	bool leaving;
};

/* Where and when a sample or a hit was taken, and who reads it. */
struct sample_context {
	struct reader_group *group;
	u32 cpu, pid, tid;
	u64 perf_time;
	u64 time; /* on the session's clock */
};

/* As tasks_at(), at the sample's time. */
static inline const struct task *sample_task(const struct sample_context *context, u32 tid)
{
	return tasks_at(&context->group->tasks, tid, context->perf_time);
}

void perf_reader_open(struct perf_reader *reader, struct tasks *tasks, bool cycles);
void perf_reader_close(struct perf_reader *reader);

struct perf_reader *perf_reader_lock(struct perf_reader *reader);
void perf_reader_unlock(struct perf_reader *const *reader);
/* Stops every group to the end of a block. */
#define READER_GUARD(reader)                                                             \
	__attribute__((cleanup(perf_reader_unlock))) struct perf_reader *const paused_ = \
		perf_reader_lock(reader)

/* These three are for the control thread, under READER_GUARD. */
int perf_reader_add(struct reader_group *group, struct record_queue *queue);
void perf_reader_remove(struct record_queue *queue); /* if it was added */
void perf_reader_flush(struct perf_reader *reader);  /* takes every record older than the call */

/* The rest is for any thread. */
struct reader_group *perf_reader_group_of(const struct perf_reader *reader, u32 cpu);
u64 perf_reader_now(const struct perf_reader *reader);
u64 perf_reader_session_time(const struct perf_reader *reader, u64 perf_time);
/* The time up to which every group has taken its records. */
u64 perf_reader_horizon(const struct perf_reader *reader);
/* Whether all other groups have got as far as this sample. If not, it wakes them. */
bool perf_reader_others_reached(const struct sample_context *context);

#endif
