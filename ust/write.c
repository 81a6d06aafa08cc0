// SPDX-License-Identifier: MIT
#include "ust/write.h"

#include "core/ring_write.h"
#include "ust/clock.h"
#include "ust/seccomp.h"
#include "ust/system.h"
#include "ust/thread.h"

/* A single-stepping debugger aborts every sequence. After this many, claim a ring instead. */
#define ABORTS_MAX 16
#define BLOCK_STEP_NS 100000

/* One try at one lane, which is pinned throughout. */
struct attempt {
	struct buffer *buffer;
	struct lane *lane;
	struct record *record;
	u32 slot;
	u32 generation;
	u32 size;
	int id;
	struct wisp_plan plan;
};

typedef int committer(struct attempt *attempt);

static int make_plan(struct attempt *attempt)
{
	struct buffer *buffer = attempt->buffer;
	struct lane *lane = attempt->lane;
	int error;

	wisp_plan_load(&attempt->plan, lane->ring);
	error = wisp_plan_place(&attempt->plan, lane->ring, &buffer->geometry, attempt->size,
				clock_of_channel(&buffer->channel, buffer->channel.cycles));
	if (error)
		return error;
	/* A write to /proc, or a bare system call, can change a context unseen. */
	if (attempt->plan.long_header && buffer->contexts & CHANGING_CONTEXTS &&
	    !attempt->record->contexts_checked)
		return -EKEYEXPIRED;
	return buffer_open_subbuf(buffer, lane, attempt->plan.start, attempt->size);
}

static int commit_in_sequence(struct attempt *attempt)
{
	const struct wisp_geometry *shape = &attempt->buffer->geometry;
	const struct wisp_plan *plan = &attempt->plan;
	struct piece *pieces = attempt->record->pieces;
	struct lane *lane = attempt->lane;
	u8 header[sizeof(struct wisp_long_header)];
	struct wisp_seal seal, *seal_at = &seal;
	struct commit commit = { thread.rseq, lane - attempt->buffer->lanes, attempt->generation,
				 &process->page->generation, lane->ring };
	int error = make_plan(attempt);

	if (error)
		return error;
	commit.count = plan->count;
	seal = wisp_plan_seal(plan, lane->ring);
	if (wisp_plan_turns(plan))
		seal_at = wisp_seal_of(lane->ring, shape, plan->last.head);
	pieces[PIECE_HEADER] =
		(struct piece){ header, wisp_plan_header(plan, attempt->id, header) };
	return arch_commit_pieces(
		       &commit, seal_at, &seal, wisp_plan_address(plan, shape, lane->data), pieces,
		       attempt->record->end,
		       ((struct wisp_mark){ plan->start + pieces[PIECE_HEADER].size + attempt->size,
					    plan->time })) ?
		       0 :
		       -EINTR;
}

static u8 *copy_piece(u8 *to, const struct piece *piece)
{
	u8 *end = mempcpy(to, piece->from, piece->size);

	while (piece->filler && (to = memchr(to, 0, end - to)))
		*to = piece->filler;
	return end;
}

/* Whoever dies or stops with a claim takes that one ring out of use, and harms nobody. */
static int commit_under_claim(struct attempt *attempt)
{
	struct lane *lane = attempt->lane;
	u64 nobody = 0;
	int error;

	if (READ_ONCE(lane->ring->owner) ||
	    !compare_and_swap(&lane->ring->owner, &nobody, thread_owner(attempt->generation)))
		return -EBUSY;
	error = make_plan(attempt);
	if (!error) {
		u8 *at = wisp_ring_begin(&attempt->plan, lane->ring, &attempt->buffer->geometry,
					 lane->data, attempt->id);

		for (const struct piece *piece = attempt->record->pieces + PIECE_CONTEXTS;
		     piece < attempt->record->end; piece++)
			at = copy_piece(at, piece);
		wisp_ring_commit(&attempt->plan, lane->ring, attempt->size);
	}
	smp_store_release(&lane->ring->owner, 0);
	return error;
}

/* A full ring counts the record as lost, unless the caller means to wait. */
static int try_lane(struct attempt *attempt, committer *commit, bool patient)
{
	struct buffer *buffer = attempt->buffer;
	struct lane *lane = attempt->lane;
	int error = buffer_pin(buffer, lane, attempt->slot, attempt->generation) ?:
			    buffer_open_lane(buffer, lane);

	if (!error) {
		attempt->id = buffer_declare(buffer, attempt->record->number,
					     attempt->record->description);
		error = attempt->id < 0 ? attempt->id : commit(attempt);
	}
	if (!error && wisp_plan_wakes(&attempt->plan, &buffer->geometry))
		buffer_ring_doorbell(buffer, lane);
	if (error == -ENOBUFS && !patient) {
		wisp_ring_note_loss(lane->ring, &buffer->geometry);
		__atomic_add_fetch(&lane->ring->lost, 1, __ATOMIC_RELAXED);
		error = 0;
	}
	buffer_unpin(lane);
	return error;
}

static int write_with_rseq(struct attempt *attempt, bool patient)
{
	struct buffer *buffer = attempt->buffer;
	int error = -EINTR;

	if (!thread.rseq && !thread_find_rseq() && thread.timeless)
		return -ETIME;
	if (buffer->cramped)
		return error;
	for (int aborts = 0; thread.rseq && error == -EINTR && aborts < ABORTS_MAX; aborts++) {
		u32 cpu = READ_ONCE(thread.rseq->cpu_id);

		if (cpu >= buffer->geometry.cpus)
			break;
		attempt->lane = &buffer->lanes[cpu];
		error = try_lane(attempt, commit_in_sequence, patient);
	}
	return error;
}

static int write_with_claim(struct attempt attempt, bool patient)
{
	struct buffer *primary = attempt.buffer;
	struct buffer *buffer = smp_load_acquire(&buffers[WISP_RINGS_CLAIMED][primary->slot]);
	u32 cpu = thread_cpu() % primary->geometry.cpus;
	int error = -EBUSY;

	if (!buffer || buffer->channel.serial != primary->channel.serial) {
		/* The pin keeps the description of the channel whole while it is copied. */
		error = buffer_pin(primary, primary->lanes, attempt.slot, attempt.generation);
		buffer =
			error ? NULL :
				buffer_attach(primary->slot, WISP_RINGS_CLAIMED, &primary->channel);
		buffer_unpin(primary->lanes);
		if (!buffer || buffer->channel.serial != primary->channel.serial)
			return error ?: buffer ? -ESTALE : -ENOMEM;
		error = -EBUSY;
	}
	attempt.buffer = buffer;
	for (u32 tries = 0; error == -EBUSY && tries < buffer->geometry.levels; tries++) {
		/*
		 * The lowest free level keeps memory small.
		 * Skip ahead only if the first is taken.
		 */
		u32 level =
			tries ? (thread.level + tries - 1) % (buffer->geometry.levels - 1) + 1 : 0;

		attempt.lane = &buffer->lanes[level * buffer->geometry.cpus + cpu];
		error = try_lane(&attempt, commit_under_claim, patient);
		if (error != -EBUSY && level)
			thread.level = level - 1;
	}
	return error;
}

static bool daemon_lives(u32 slot)
{
	u32 pid = READ_ONCE(process->rules[slot / WISP_SLOTS]->daemon_pid);

	return system_call(kill, pid, 0) != -ESRCH;
}

static __noinline bool can_wait(void)
{
	return seccomp_allows(&(struct call){ SYS_nanosleep }) &&
	       seccomp_allows(&(struct call){ SYS_kill });
}

int write_carefully(struct buffer *buffer, struct record *record, u32 generation)
{
	struct attempt attempt = { buffer, NULL, record, buffer->slot, generation };
	u64 patience = process->may_block && can_wait() ? buffer->channel.block_ns : 0;
	struct timespec step = { .tv_nsec = BLOCK_STEP_NS };
	u64 since = 0;
	int error;

	attempt.size = record->pieces[PIECE_CONTEXTS].size + record->size;
	for (;;) {
		error = write_with_rseq(&attempt, patience);
		if (error == -EINTR)
			error = write_with_claim(attempt, patience);
		if (error != -ENOBUFS)
			break;
		since = since ?: clock_monotonic();
		system_call(nanosleep, &step);
		if (clock_monotonic() - since >= patience || !daemon_lives(attempt.slot))
			patience = 0;
	}
	if (!error || error == -ESTALE || error == -EKEYEXPIRED)
		return error;
	process_lose_at(
		attempt.slot, error,
		thread.timeless ? 0 : clock_of_channel(&buffer->channel, buffer->channel.cycles));
	return 0;
}
