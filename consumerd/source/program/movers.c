// SPDX-License-Identifier: MIT
#include "consumerd/source/program/movers.h"

#include "common/base/error.h"
#include "consumerd/capture/target.h"
#include "consumerd/drain/drain.h"
#include "consumerd/source/program/ring_file.h"
#include "consumerd/source/program/users.h"

struct mover {
	u64 time; /* perf's */
	u64 bit;  /* its own among the outsiders, or 0 if it has left */
	bool may_have_library;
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

	*vector_add(&watch->waiting) =
		(struct mover){ process->since,
				process->is_inside ? wisp_outsider_bit(process->name) : 0,
				process->has_library || process->unread };
	loop_poke(watch->signal);
}

static mover_list take_waiting(struct mover_watch *watch)
{
	READER_GUARD(&watch->watch.target->reader);
	mover_list taken = watch->waiting;

	watch->waiting = (mover_list){};
	return taken;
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
	u64 published_at, outsiders;
	bool must_publish = false;

	if (!movers.count)
		return;
	vector_for_each(mover, &movers)
		must_publish |= mover->may_have_library;
	if (must_publish && slots_publish())
		session_note(feed->channel->session, "a program may not know of its move: %s",
			     failure());
	published_at = session_now(feed->channel->session);
	outsiders = users_outsiders(watch->slot - slots, false);
	vector_for_each(mover, &movers)
		if (mover->bit & outsiders)
			mark_gap(watch->slot, mover, published_at);
}

struct mover_watch *movers_start(struct slot *slot)
{
	autofree struct mover_watch *watch = zalloc(sizeof(*watch));

	users_outsiders(slot - slots, true);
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
