// SPDX-License-Identifier: MIT
#include "consumerd/source/program/movers.h"

#include "common/base/error.h"
#include "consumerd/capture/absence.h"
#include "consumerd/drain/drain.h"
#include "consumerd/source/program/ring_file.h"

struct mover {
	pid_t pid;
	u64 time; /* perf's */
	bool has_entered;
};

typedef VECTOR(struct mover) mover_list;

struct mover_watch {
	struct slot *slot;
	struct target_watch watch;
	struct task_observer observer;
	struct watch *signal;
	mover_list waiting; /* under READER_GUARD */
};

static void note_move(struct task_observer *observer, const struct task *process)
{
	struct mover_watch *watch = container_of(observer, struct mover_watch, observer);

	if (process->is_inside && !process->has_library && process->space)
		return;
	*vector_add(&watch->waiting) =
		(struct mover){ process->tid, process->since, process->is_inside };
	loop_poke(watch->signal);
}

static mover_list take_waiting(struct mover_watch *watch)
{
	READER_GUARD(&watch->watch.target->reader);
	mover_list taken = watch->waiting;

	watch->waiting = (mover_list){};
	return taken;
}

/* One that has gone may have had any. */
static bool may_have_wanted_probes(const struct feed *feed, pid_t pid)
{
	autobinaries struct binaries opened = {};
	autofree image_list files = {};
	ACT_AS(&feed->channel->session->owner);

	binaries_add_process(&opened, pid, &files);
	return !files.count || absence_wanted_file(&files, feed);
}

/* Most are moved just before they exec, and the new program looks for itself. */
static bool has_execed_since(struct target *target, const struct mover *mover)
{
	READER_GUARD(&target->reader);

	perf_reader_flush(&target->reader);
	return tasks_at(&target->reader.groups->tasks, mover->pid, perf_reader_now(&target->reader))
		       ->exec_time > mover->time;
}

static void mark_gap(const struct slot *slot, const struct mover *mover, u64 until)
{
	struct session *session = slot->feed->channel->session;

	if (slot->files.count)
		drain_note_gap_between(
			slot->files.items[0]->buffer, BUFFER_EVERY_CPU,
			perf_reader_session_time(&session->target->reader, mover->time), until);
	else if (session->output)
		session->output->incomplete = true;
	session_note(session, "a running process was moved into the cgroup, so the first events of "
			      "its own probes may be missing; the trace marks a gap");
}

static void take_moves(void *data)
{
	struct mover_watch *watch = data;
	const struct feed *feed = watch->slot->feed;
	autofree mover_list movers = take_waiting(watch);
	u64 published_at;

	if (movers.count && slots_publish())
		session_note(feed->channel->session, "a program may not know of its move: %s",
			     failure());
	published_at = session_now(feed->channel->session);
	vector_for_each(mover, &movers)
		if (mover->has_entered && may_have_wanted_probes(feed, mover->pid) &&
		    !has_execed_since(feed->target, mover))
			mark_gap(watch->slot, mover, published_at);
}

struct mover_watch *movers_start(struct slot *slot)
{
	autofree struct mover_watch *watch = zalloc(sizeof(*watch));

	watch->slot = slot;
	watch->watch.low_latency = true;
	if (target_watch(&watch->watch, slot->feed->channel, "processes"))
		return NULL;
	watch->signal = loop_signal(take_moves, watch);
	watch->observer.moved = note_move;
	tasks_observe(&watch->watch.target->tasks, &watch->observer);
	return steal(watch);
}

void movers_stop(struct mover_watch *watch)
{
	if (!watch)
		return;
	target_flush(watch->watch.target);
	tasks_unobserve(&watch->watch.target->tasks, &watch->observer);
	take_moves(watch);
	loop_remove(watch->signal);
	target_unwatch(&watch->watch);
	free(watch);
}
