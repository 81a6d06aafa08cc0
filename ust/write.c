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

/* One try at one handle, which is pinned throughout. */
struct write_attempt {
	struct mapped_buffer *buffer;
	struct ring_handle *handle;
	struct staged_record *record;
	u32 slot;
	u32 generation;
	u32 size;
	int id;
	struct wisp_plan plan;
};

typedef int committer(struct write_attempt *attempt);

static int make_plan(struct write_attempt *attempt)
{
	struct mapped_buffer *buffer = attempt->buffer;
	struct ring_handle *handle = attempt->handle;
	int error;

	wisp_plan_load(&attempt->plan, handle->ring);
	error = wisp_plan_place(&attempt->plan, handle->ring, &buffer->geometry, attempt->size,
				clock_of_channel(&buffer->channel, buffer->channel.cycles));
	if (error)
		return error;
	attempt->plan.long_header |= buffer->channel.counts; /* as each cell has */
	/* A write to /proc, or a bare system call, can change a context unseen. */
	if (attempt->plan.long_header && buffer->contexts & CHANGING_CONTEXTS &&
	    !attempt->record->contexts_checked)
		return -EKEYEXPIRED;
	return buffer_open_record(buffer, handle, attempt->plan.start,
				  sizeof(struct wisp_long_header) + attempt->size);
}

static int commit_in_sequence(struct write_attempt *attempt)
{
	const struct wisp_geometry *shape = &attempt->buffer->geometry;
	const struct wisp_plan *plan = &attempt->plan;
	struct record_piece *pieces = attempt->record->pieces;
	struct ring_handle *handle = attempt->handle;
	u8 header[sizeof(struct wisp_long_header)];
	struct wisp_seal seal, *seal_at = &seal;
	struct commit commit = { thread.rseq, handle - attempt->buffer->handles,
				 attempt->generation, &process->page->generation, handle->ring };
	int error = make_plan(attempt);

	if (error)
		return error;
	commit.count = plan->count;
	seal = wisp_plan_seal(plan, handle->ring);
	if (wisp_plan_turns(plan))
		seal_at = wisp_seal_of(handle->ring, shape, plan->last.head);
	pieces[PIECE_HEADER] =
		(struct record_piece){ header, wisp_plan_header(plan, attempt->id, header) };
	return arch_commit_pieces(
		       &commit, seal_at, &seal, wisp_plan_address(plan, shape, handle->data),
		       pieces, attempt->record->end,
		       ((struct wisp_mark){ plan->start + pieces[PIECE_HEADER].size + attempt->size,
					    plan->time })) ?
		       0 :
		       -EINTR;
}

static u8 *copy_piece(u8 *to, const struct record_piece *piece)
{
	u8 *end = mempcpy(to, piece->from, piece->size);

	while (piece->filler && (to = memchr(to, 0, end - to)))
		*to = piece->filler;
	return end;
}

/* A CPU's spare rings share its hints. */
static struct wisp_hints *hints_of(const struct write_attempt *attempt)
{
	const struct mapped_buffer *buffer = attempt->buffer;

	if (!attempt->record->tally || !buffer->hints)
		return NULL;
	return &buffer->hints[(attempt->handle - buffer->handles) % buffer->geometry.cpus];
}

/* Returns whether the claimed ring already had a cell with the record's key. */
static bool add_to_cell(struct write_attempt *attempt)
{
	const struct wisp_ring *ring = attempt->handle->ring;
	struct staged_record *record = attempt->record;
	const struct wisp_cell *draft = (const void *)record->stage;
	struct wisp_hints *hints = hints_of(attempt);
	struct wisp_cells cells;
	struct wisp_cell *cell;

	if (!hints || !wisp_cell_is_sought(record->tally, draft->key_size))
		return false;
	cells = cells_of(attempt->buffer, attempt->handle, hints,
			 &ring->mark[READ_ONCE(ring->count) & 1]);
	cell = wisp_cell_find(&cells, attempt->id, draft, &record->hint);
	if (cell)
		wisp_cell_add(cell, record->tally->flags, draft->figures[1].sum);
	return cell;
}

/* A thread that dies or stops while it has a claim blocks only that ring. Others use the next. */
static int commit_under_claim(struct write_attempt *attempt)
{
	struct ring_handle *handle = attempt->handle;
	u64 nobody = 0;
	int error;

	if (READ_ONCE(handle->ring->owner) ||
	    !compare_and_swap(&handle->ring->owner, &nobody, thread_owner(attempt->generation)))
		return -EBUSY;
	error = add_to_cell(attempt) ? -EALREADY : make_plan(attempt);
	if (!error) {
		u8 *at = wisp_ring_begin(&attempt->plan, handle->ring, &attempt->buffer->geometry,
					 handle->data, attempt->id);

		for (const struct record_piece *piece = attempt->record->pieces + PIECE_CONTEXTS;
		     piece < attempt->record->end; piece++)
			at = copy_piece(at, piece);
		wisp_ring_commit(&attempt->plan, handle->ring, attempt->size);
	}
	smp_store_release(&handle->ring->owner, 0);
	return error;
}

/* A full ring counts the record as lost, unless the caller means to wait. */
static int try_ring(struct write_attempt *attempt, committer *commit, bool may_wait)
{
	struct mapped_buffer *buffer = attempt->buffer;
	const struct wisp_tally *tally = attempt->record->tally;
	struct ring_handle *handle = attempt->handle;
	int error = buffer_pin(buffer, handle, attempt->slot, attempt->generation) ?:
			    buffer_open_ring(buffer, handle);

	if (!error) {
		attempt->id = buffer_declare(buffer, attempt->record->number,
					     attempt->record->description);
		error = attempt->id < 0 ? attempt->id : commit(attempt);
	}
	if (!error && hints_of(attempt))
		wisp_hint_set(hints_of(attempt), attempt->record->hint, attempt->plan.start);
	if (!error && ((tally && tally->flags & WISP_TALLY_AT_ONCE) ||
		       wisp_plan_wakes(&attempt->plan, &buffer->geometry)))
		buffer_ring_doorbell(buffer, handle, WISP_BELL_BATCH);
	if (error == -ENOBUFS && !may_wait) {
		wisp_ring_note_loss(handle->ring, &buffer->geometry);
		__atomic_add_fetch(&handle->ring->lost, 1, __ATOMIC_RELAXED);
		error = 0;
	}
	buffer_unpin(handle);
	return error == -EALREADY ? 0 : error;
}

static int write_with_rseq(struct write_attempt *attempt, bool may_wait)
{
	struct mapped_buffer *buffer = attempt->buffer;
	int error = -EINTR;

	if (!thread.rseq && !thread_find_rseq() && thread.no_clock)
		return -ETIME;
	if (buffer->partly_mapped)
		return error;
	for (int aborts = 0; thread.rseq && error == -EINTR && aborts < ABORTS_MAX; aborts++) {
		u32 cpu = READ_ONCE(thread.rseq->cpu_id);

		if (cpu >= buffer->geometry.cpus)
			break;
		attempt->handle = &buffer->handles[cpu];
		error = try_ring(attempt, commit_in_sequence, may_wait);
	}
	return error;
}

static int write_with_claim(struct write_attempt attempt, bool may_wait)
{
	struct mapped_buffer *primary = attempt.buffer;
	struct mapped_buffer *buffer =
		smp_load_acquire(&buffers[WISP_RINGS_CLAIMED][primary->slot]);
	u32 cpu = thread_cpu() % primary->geometry.cpus;
	int error = -EBUSY;

	if (!buffer || buffer->channel.serial != primary->channel.serial) {
		/* The pin keeps the description of the channel whole while it is copied. */
		error = buffer_pin(primary, primary->handles, attempt.slot, attempt.generation);
		buffer =
			error ? NULL :
				buffer_attach(primary->slot, WISP_RINGS_CLAIMED, &primary->channel);
		buffer_unpin(primary->handles);
		if (!buffer || buffer->channel.serial != primary->channel.serial)
			return error ?: buffer ? -ESTALE : -ENOMEM;
		error = -EBUSY;
	}
	attempt.buffer = buffer;
	for (u32 tries = 0; error == -EBUSY && tries < buffer->geometry.levels; tries++) {
		/* Level 0 first, to keep memory small; then from where this thread last was. */
		u32 level =
			tries ? (thread.level + tries - 1) % (buffer->geometry.levels - 1) + 1 : 0;

		attempt.handle = &buffer->handles[level * buffer->geometry.cpus + cpu];
		error = try_ring(&attempt, commit_under_claim, may_wait);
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
	return seccomp_allows(&(struct syscall){ SYS_nanosleep }) &&
	       seccomp_allows(&(struct syscall){ SYS_kill });
}

int write_slow(struct mapped_buffer *buffer, struct staged_record *record, u32 generation)
{
	struct write_attempt attempt = { buffer, NULL, record, buffer->slot, generation };
	u64 wait_ns = process->may_block && can_wait() ? buffer->channel.block_ns : 0;
	struct timespec step = { .tv_nsec = BLOCK_STEP_NS };
	u64 since = 0;
	int error;

	attempt.size = record->pieces[PIECE_CONTEXTS].size + record->size;
	for (;;) {
		error = write_with_rseq(&attempt, wait_ns);
		if (error == -EINTR)
			error = write_with_claim(attempt, wait_ns);
		if (error != -ENOBUFS)
			break;
		since = since ?: clock_monotonic();
		system_call(nanosleep, &step);
		if (clock_monotonic() - since >= wait_ns || !daemon_lives(attempt.slot))
			wait_ns = 0;
	}
	if (!error || error == -ESTALE || error == -EKEYEXPIRED)
		return error;
	process_lose_at(
		attempt.slot, error,
		thread.no_clock ? 0 : clock_of_channel(&buffer->channel, buffer->channel.cycles));
	return 0;
}
