// SPDX-License-Identifier: MIT
/* Reads a uprobe set's BPF ring, as a queue of the perf reader's, and records the hits. */
#include "common/base/units.h"
#include "consumerd/session/session.h"
#include "consumerd/source/uprobe/uprobes.h"

static struct uprobe_set *set_of(struct record_queue *queue)
{
	return container_of(queue, struct uprobe_set, queue);
}

static void take_stack(struct cursor rest, struct stack_copy *stack)
{
	stack->abi = rest.left ? PERF_SAMPLE_REGS_ABI_64 : PERF_SAMPLE_REGS_ABI_NONE;
	if (!rest.left)
		return;
	cursor_copy(&rest, stack->registers, sizeof(stack->registers));
	stack->bytes = rest.at;
	stack->size = rest.left;
}

static void take_hit(struct uprobe_set *set, const struct uprobe_hit *hit, struct cursor rest)
{
	struct cursor fields = cursor_over(cursor_take(&rest, hit->fields_size), hit->fields_size);
	struct reader_group *group = set->queue.group;
	u64 time = set->queue.next_time;
	struct origin origin = { { group, hit->cpu, hit->pid, hit->tid, time,
				   perf_clock_convert(&group->clock, time) },
				 hit->uid,
				 hit->gid,
				 hit->cgroup,
				 hit->name };
	const struct task *process = sample_task(&origin.context, hit->pid);
	struct uprobe *uprobe = set->all[hit->id];

	if (!process->followed || process->waiting ||
	    (READ_ONCE(set->is_fallback) && process->has_library))
		return;
	origin.counts = cursor_over(rest.at, set->program.shared->counters * sizeof(u64));
	cursor_take(&rest, origin.counts.left);
	take_stack(rest, &origin.stack);
	uprobe->hits++;
	recorder_take(&set->recorder, &uprobe->filters, &origin, hit->id, fields);
}

static bool take(struct record_queue *queue, u64 until)
{
	struct uprobe_set *set = set_of(queue);

	for (;; bpf_ring_take(&set->program.ring)) {
		struct cursor record = bpf_ring_peek(&set->program.ring);
		const struct uprobe_hit *hit = cursor_take(&record, sizeof(*hit));

		queue->next_time = hit ? hit->time + set->clock_lead : PERF_NEVER;
		if (!hit || queue->next_time > until)
			return true;
		take_hit(set, hit, record);
	}
}

/* BPF has no raw clock. The two drift apart too slowly to matter within a batch. */
static s64 measure_lead(bool cycles)
{
	u64 narrowest = UINT64_MAX;
	s64 lead = 0;

	for (int try = 0; cycles && try < 4; try++) {
		u64 before = now_ns(CLOCK_MONOTONIC), raw = now_ns(CLOCK_MONOTONIC_RAW);
		u64 width = now_ns(CLOCK_MONOTONIC) - before;

		if (width < narrowest) {
			narrowest = width;
			lead = raw - before - width / 2;
		}
	}
	return lead;
}

static void begin(struct record_queue *queue)
{
	set_of(queue)->clock_lead = measure_lead(queue->group->clock.cycles);
	uprobe_program_sweep(&set_of(queue)->program);
	bpf_ring_refresh(&set_of(queue)->program.ring);
	take(queue, 0);
}

static void end(struct record_queue *queue)
{
	struct uprobe_set *set = set_of(queue);
	const struct session *session = set->recorder.watch.target->session;
	u64 *lost = set->program.shared->lost, since = set->counted_at;

	bpf_ring_refresh(&set->program.ring);
	/* BPF wakes the reader only as the ring passes the watermark. */
	queue->has_backlog =
		set->program.ring.head - set->program.ring.tail >= set->program.shared->wake_at / 2;
	set->counted_at = session_now(session);
	for (u32 cpu = 0; cpu < min(topology()->cpus, HIT_CPUS_MAX); cpu++) {
		u64 count = READ_ONCE(lost[cpu]) ?
				    __atomic_exchange_n(&lost[cpu], 0, __ATOMIC_RELAXED) :
				    0;

		if (count)
			buffer_lose_between(set->recorder.buffer, cpu, count, since,
					    session_now(session));
	}
}

/* BPF drops a process's hits only once it is known not to be followed, so none is missed. */
static void update_ignored(struct task_observer *observer, const struct task *task)
{
	struct uprobe_set *set = container_of(observer, struct uprobe_set, observer);
	u8 *byte = &set->program.shared->ignored[task->tid % HIT_PIDS_MAX / 8];
	u8 bit = 1 << task->tid % 8;
	bool is_thread = task->pid && task->pid != task->tid;

	WRITE_ONCE(*byte, task->followed || task->exited || is_thread ? *byte & ~bit : *byte | bit);
}

static void mark_lost_forks(struct task_observer *observer, u64 begin, u64 end, bool missed_fork)
{
	struct evlist *wakeups = &container_of(observer, struct uprobe_set, observer)->wakeups;

	if (!wakeups->enabled)
		return;
	evlist_mark_gap(wakeups, BUFFER_EVERY_CPU, begin, end);
	session_note(wakeups->target->session,
		     "processes started too fast to follow; some may be missing");
}

/* A file that is mapped late should get its probes at once, so each mmap wakes the reader. */
static int open_wakeups(struct uprobe_set *set, struct target *target)
{
	set->wakeups = (struct evlist){ set->recorder.buffer, PERF_RING_MIN, .watermark = 1 };
	set->mmap_event = (struct evsel){ { PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY,
					    .exclude_kernel = 1, .mmap = 1 },
					  "probes",
					  .per_thread = target->sideband_event.per_thread,
					  .auxiliary = true };
	return evlist_open(&set->wakeups, target, "probes") ?:
		       evlist_add(&set->wakeups, &set->mmap_event);
}

static int join_reader(struct uprobe_set *set, struct target *target)
{
	struct reader_group *group = target->reader.groups;
	autofree pid_list everyone = {};
	READER_GUARD(&target->reader);

	set->observer.changed = update_ignored;
	set->observer.lost = mark_lost_forks;
	tasks_observe(&target->tasks, &set->observer);
	if (target->pid)
		process_family(0, &everyone);
	vector_for_each(pid, &everyone)
		tasks_at(&group->tasks, *pid, 0);
	set->queue = (struct record_queue){ begin, take, end, set->program.ring_fd };
	return open_wakeups(set, target) ?: perf_reader_add(group, &set->queue);
}

int hits_start(struct uprobe_set *set, struct channel *channel)
{
	static const char *const implied[] = { "pid", "tid", "procname", NULL };
	int error;

	set->recorder.has_counters = set->recorder.has_cgroups = true;
	error = recorder_open(&set->recorder, channel, "probes",
			      channel->domain == DOMAIN_KERNEL ? implied :
								 (const char *[]){ NULL });
	set->program.shared->stacks = set->recorder.watch.stacks;
	error = error ?: join_reader(set, channel->session->target);
	if (error)
		hits_stop(set);
	return error;
}

void hits_stop(struct uprobe_set *set)
{
	struct target *target = set->recorder.watch.target;

	if (target) {
		READER_GUARD(&target->reader);

		perf_reader_remove(&set->queue);
		tasks_unobserve(&target->tasks, &set->observer);
	}
	evlist_close(&set->wakeups);
	recorder_close(&set->recorder);
}
