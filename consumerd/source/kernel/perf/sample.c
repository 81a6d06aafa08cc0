// SPDX-License-Identifier: MIT
#include <arpa/inet.h>
#include <asm/unistd.h>

#include "common/base/units.h"
#include "common/proc/maps.h"
#include "common/proc/namespace.h"
#include "consumerd/drain/drain.h"
#include "consumerd/session/session.h"
#include "consumerd/source/kernel/perf/link.h"
#include "consumerd/source/kernel/perf/renumbered.h"
#include "consumerd/source/kernel/perf/width.h"
#include "core/code_set.h"

/* At most, since a scan holds up a reader that is behind. */
#define SCAN_EVERY (250 * MILLISECOND)

/* How every raw record starts. Some kernels have more of them. */
struct common_fields {
	u16 type;
	u8 flags;
	u8 preempt_count;
	u32 tid;
};

enum {
	FLAG_IRQS_OFF = 0x01,
	FLAG_NEED_RESCHEDULE = 0x04,
	FLAG_HARDIRQ = 0x08,
	FLAG_SOFTIRQ = 0x10,
	FLAG_NMI = 0x40,
	FLAGS_INTERRUPT = FLAG_HARDIRQ | FLAG_SOFTIRQ | FLAG_NMI,
};

/* What the functions that copy programs call find in `host`. */
struct sample {
	struct perf_link *link;
	u32 cpu;
	bool inherited; /* so it is of a followed task */
	bool misnamed;	/* perhaps, and its name has been asked for */
	bool reaped;	/* so its ids are a guess */
	u32 pid, tid;
	u64 time; /* on the session's clock */
	u64 perf_time;
	struct pidns_ids named; /* the last thread that a recipe asked about */
	struct common_fields common;
	const u64 *counts; /* of the CPU's group */
	const u64 *frames;
	u64 frame_count;
	struct stack_copy user_stack;
	const struct user_copy *user_copy;
};

static struct task *task_of(const struct sample *sample)
{
	return tasks_find(&sample->link->tasks, sample->tid);
}

bool samples_know_fact(enum wisp_fact fact)
{
	return fact <= WISP_FACT_VTID || fact == WISP_FACT_CHILD_PID || fact == WISP_FACT_CPU ||
	       fact == WISP_FACT_INTERRUPT || fact == WISP_FACT_INTERRUPTIBLE ||
	       fact == WISP_FACT_NEED_RESCHEDULE || fact >= WISP_FACT_THREAD_VTID;
}

static u32 global_pid(const struct sample *sample)
{
	struct tasks *tasks = &sample->link->tasks;

	if (sample->pid == sample->tid)
		return sample->common.tid;
	return tasks->namespaced ? tasks_find(tasks, sample->pid)->global_tid : sample->pid;
}

/* The link's own clock stays as the drain found it, so that records' times keep their order. */
static u64 perf_now(const struct perf_link *link)
{
	struct perf_clock clock = link->clock;

	return perf_clock_update(&clock);
}

/* @tid is global. */
static const struct pidns_ids *ids_of(struct sample *sample, u32 tid)
{
	struct perf_link *link = sample->link;
	u32 local = !link->tasks.namespaced ? tid : tid == sample->common.tid ? sample->tid : 0;
	struct proc_ids found = {};

	if (sample->named.tid == tid ||
	    (link->pidns_bpf &&
	     pidns_bpf_take(link->pidns_bpf, tid, link->tasks.overflows, &sample->named)))
		return &sample->named;
	if (local)
		proc_read_ids(local, perf_now(link) - sample->perf_time, &found);
	sample->named = (struct pidns_ids){ tid, found.vtid, found.vpid, found.pid_ns };
	return &sample->named;
}

u64 wisp_host_fact(struct wisp_fetch *copy, enum wisp_fact fact)
{
	struct sample *sample = copy->host;
	u8 flags = sample->common.flags;

	if (fact >= WISP_FACT_COUNTER)
		return sample->counts[__builtin_popcount(sample->link->counters
							 << (31 - (fact - WISP_FACT_COUNTER)))];
	switch (fact) {
	case WISP_FACT_PID:
		return global_pid(sample);
	case WISP_FACT_TID:
		return sample->common.tid;
	case WISP_FACT_VPID:
		return sample->pid;
	case WISP_FACT_VTID:
		return sample->tid;
	case WISP_FACT_PPID:
		return sample->tid ? task_of(sample)->ppid : 0;
	case WISP_FACT_CHILD_PID:
		return task_of(sample)->last_child;
	case WISP_FACT_THREAD_VTID:
		return ids_of(sample, copy->address)->vtid;
	case WISP_FACT_THREAD_VPID:
		return ids_of(sample, copy->address)->vpid;
	case WISP_FACT_THREAD_PID_NS:
		return ids_of(sample, copy->address)->pid_ns;
	case WISP_FACT_CPU:
		return sample->cpu;
	case WISP_FACT_INTERRUPT:
		return flags & FLAG_NMI ? 3 : flags & FLAG_HARDIRQ ? 2 : !!(flags & FLAG_SOFTIRQ);
	case WISP_FACT_INTERRUPTIBLE:
		return !(flags & FLAG_IRQS_OFF);
	default:
		return !!(flags & FLAG_NEED_RESCHEDULE);
	}
}

void wisp_host_procname(struct wisp_fetch *copy, u8 *to)
{
	struct sample *sample = copy->host;

	if (likely(sample->common.tid)) {
		struct task *task = task_of(sample);

		sample->misnamed = sample->tid && !tasks_check_name(&sample->link->tasks, task);
		memcpy(to, task->name, WISP_COMM_SIZE);
	} else {
		memset(to, 0, WISP_COMM_SIZE);
		snprintf((char *)to, WISP_COMM_SIZE, "swapper/%hu", sample->cpu);
	}
}

void wisp_host_note_code(struct wisp_fetch *copy, u64 address)
{
	const struct sample *sample = copy->host;

	wisp_code_add(sample->link->code, address);
}

u32 wisp_host_stack(struct wisp_fetch *copy, bool user, u8 *to)
{
	const struct sample *sample = copy->host;
	struct stacks *stacks = sample->link->stacks;
	u64 frames[WISP_STACK_MAX];
	u32 count = 0;

	if (user && stacks)
		count = stacks_unwind(stacks, sample->pid, sample->tid, sample->time,
				      &sample->user_stack, frames, WISP_STACK_MAX);
	for (u64 i = 0; !user && i < sample->frame_count && count < WISP_STACK_MAX; i++) {
		if (sample->frames[i] < (u64)PERF_CONTEXT_MAX) { /* not one of perf's markers */
			frames[count++] = sample->frames[i];
			wisp_host_note_code(copy, sample->frames[i]);
		}
	}
	memcpy(to, frames, count * sizeof(*frames));
	return count;
}

bool wisp_host_read(struct wisp_fetch *copy, void *to, u64 address, u32 size)
{
	const struct sample *sample = copy->host;
	const void *bytes =
		sample->user_copy ? user_copy_find_range(sample->user_copy, address, size) : NULL;

	return bytes && memcpy(to, bytes, size);
}

long wisp_host_read_string(struct wisp_fetch *copy, char *to, u64 address, u32 size)
{
	const struct sample *sample = copy->host;
	u32 held;
	const char *bytes =
		sample->user_copy ? user_copy_find(sample->user_copy, address, &held) : NULL;

	if (!bytes)
		return -EFAULT;
	*to = 0; /* some kernels give BPF no bytes at all for an empty string */
	memcpy(to, bytes, min(size, held));
	return strnlen(bytes, min(size, held));
}

void wisp_host_show_ip(char *to, const void *address, bool version6)
{
	inet_ntop(version6 ? AF_INET6 : AF_INET, address, to, INET6_ADDRSTRLEN);
}

static void lose(const struct sample *sample)
{
	buffer_lose_between(sample->link->link.buffer, sample->cpu, 1, sample->time, sample->time);
}

static bool record(const struct sample *sample, const struct wisp_recipe *recipe,
		   struct wisp_fetch *copy)
{
	u8 *output = sample->link->output, *end;

	copy->limit = output + WISP_OUTPUT_MAX;
	end = wisp_fetch_run(copy, recipe->steps, output);
	if (end)
		buffer_write(sample->link->link.buffer, sample->cpu, recipe->id, sample->time,
			     output, end - output);
	return end;
}

static bool is_followed(const struct sample *sample, const struct wisp_recipe *recipe,
			const u8 *raw)
{
	const struct tasks *tasks = &sample->link->tasks;
	bool in_task = !(sample->common.flags & FLAGS_INTERRUPT);

	if (recipe->ownerless)
		return !in_task || sample->pid != sample->link->own_pid;
	if (!recipe->subjects[0] && !sample->inherited && !tid_in(tasks->followed, sample->tid))
		return false;
	if (!recipe->subjects[0])
		return recipe->launches || !tasks->launcher || sample->tid != tasks->launcher;
	return wisp_recipe_concerns(recipe, raw, tasks->followed_globally) ||
	       (in_task && tid_in(tasks->followed, sample->tid));
}

static bool is_tracked(const struct sample *sample, const struct wisp_recipe *recipe, const u8 *raw)
{
	const unsigned long *tracked = sample->link->tasks.tracked_globally;

	return !recipe->subjects[0] || wisp_recipe_concerns(recipe, raw, tracked) ||
	       (!(sample->common.flags & FLAGS_INTERRUPT) && tid_in(tracked, sample->common.tid));
}

/* Notes whether the tracker takes the sample's thread. The idle ones are nobody's. */
static bool judge(struct sample *sample)
{
	struct perf_link *link = sample->link;
	struct wisp_fetch copy = { .host = sample };
	bool verdict = wisp_recipe_passes(link->tracker, &copy, link->output);

	if (sample->common.tid)
		tid_put(link->tasks.tracked_globally, sample->common.tid, verdict);
	return verdict;
}

/* In a namespace, a thread that has had no event has no global id yet, and must wait for one. */
static bool judge_thread(struct perf_link *link, u32 pid, u32 tid)
{
	struct sample sample = { link, .pid = pid, .tid = tid };

	sample.common.tid = link->tasks.namespaced ? task_of(&sample)->global_tid : tid;
	return judge(&sample);
}

/* Without the module a tracker can only ask for the process, so its first thread speaks for all. */
void samples_judge_threads(struct perf_link *link)
{
	autofree pid_list processes = {};

	process_family(0, &processes);
	vector_for_each(pid, &processes) {
		autofree pid_list threads = {};

		if (judge_thread(link, *pid, *pid))
			process_threads(*pid, &threads);
		vector_for_each(tid, &threads)
			judge_thread(link, *pid, *tid);
	}
}

void samples_find_missed_forks(struct perf_link *link, bool now)
{
	struct tasks *tasks = &link->tasks;

	if (!tasks->missed_forks ||
	    (!now && link->clock.last.perf < tasks->scanned_at + SCAN_EVERY))
		return;
	tasks->missed_forks = false;
	tasks->scanned_at = link->clock.last.perf;
	if (tasks->following)
		tasks_rescan(tasks);
	if (link->tracker)
		samples_judge_threads(link);
}

static void emit(struct sample *sample, const struct binding *binding, const void *raw, u32 size)
{
	struct wisp_fetch copy = { .raw = raw, .raw_size = size, .host = sample };
	const struct wisp_recipe *recipe = binding->recipe;
	struct perf_link *link = sample->link;

	if (!recipe)
		return;
	if (likely(size >= binding->needs.input && size <= WISP_RAW_MAX)) {
		if (link->tasks.following && !is_followed(sample, recipe, raw))
			return;
		if (link->tracker && !is_tracked(sample, recipe, raw))
			return;
		sample->misnamed = false;
		if (!wisp_recipe_filter(recipe) ||
		    wisp_recipe_passes(recipe, &copy, link->output)) {
			if (record(sample, recipe, &copy))
				return;
		} else if (!sample->misnamed) {
			return;
		}
	}
	lose(sample);
}

static enum syscall_width take_width(struct sample *sample, const struct tap *tap, bool replaced,
				     struct cursor *rest)
{
	struct perf_cpu *cpu = &sample->link->cpus[sample->cpu];
	bool in_doubt = cpu->width_in_doubt || cpu->syscall_bpf_mute;

	cpu->width_in_doubt = false;
	if (tap->told_width)
		return in_doubt ? SYSCALL_WIDTH_UNKNOWN : cpu->width;
	if (!sample->link->stacks)
		width_take_registers(rest, &sample->user_stack);
	return width_of(&sample->user_stack, replaced);
}

static void emit_exit(struct sample *sample, struct wisp_raw_syscall *call, u32 left_as)
{
	struct perf_link *link = sample->link;
	const struct user_copy *user_copy = sample->user_copy;
	u32 slot = renumbered_exit(&link->tasks, sample->pid, sample->tid, left_as);

	if (user_copy && user_copy->call.number == slot) {
		memcpy(call->arguments, user_copy->call.arguments, sizeof(call->arguments));
		call->room = user_copy->call.room;
		call->pointer_size = user_copy->call.pointer_size;
		if (user_copy->late)
			emit(sample, &link->calls[WISP_SITE_SYSCALL_LATE][slot], call,
			     sizeof(*call));
	}
	emit(sample, &link->calls[WISP_SITE_SYSCALL_EXIT][slot], call, sizeof(*call));
}

static void take_syscall(struct sample *sample, const struct tap *tap, struct cursor raw,
			 struct cursor *rest)
{
	struct perf_link *link = sample->link;
	struct perf_cpu *cpu = &link->cpus[sample->cpu];
	bool exit = tap->place.kind == WISP_SITE_SYSCALL_EXIT;
	struct wisp_raw_syscall call = { .room = -1 };
	enum syscall_width width;
	u32 slot;

	cursor_take(&raw, link->first_word);
	call.number = cursor_get(&raw, s64);
	if (exit)
		call.result = cursor_get(&raw, s64);
	else
		cursor_copy(&raw, call.arguments, sizeof(call.arguments));
	width = take_width(
		sample, tap,
		exit && (call.number < 0 || (call.number == __NR_execve && !call.result)), rest);
	slot = min((u64)call.number, WISP_SYSCALLS - 1) +
	       (width == SYSCALL_WIDTH_32) * WISP_SYSCALLS;
	if (sample->tid && cpu->user_copy_tid == sample->tid &&
	    (cpu->user_copy->call.number == call.number || (exit && cpu->user_copy->late)))
		sample->user_copy = cpu->user_copy;
	cpu->user_copy_tid = 0;
	if (unlikely(width == SYSCALL_WIDTH_UNKNOWN)) {
		lose(sample);
	} else if (exit) {
		emit_exit(sample, &call, slot);
	} else {
		renumbered_enter(&link->tasks, sample->pid, sample->tid, slot);
		emit(sample, &link->calls[WISP_SITE_SYSCALL_ENTRY][slot], &call, sizeof(call));
	}
}

static void take_switch(const struct sample *sample, struct cursor raw)
{
	struct perf_link *link = sample->link;
	struct perf_cpu *cpu = &link->cpus[sample->cpu];

	switches_allow_for_exec(&cpu->holder, &link->tasks, sample->pid, sample->tid,
				sample->reaped);
	if (switches_were_withheld(&link->switches, &cpu->holder, &link->tasks, raw)) {
		drain_note_gap_between(link->minor_gaps, sample->cpu, cpu->last_switch,
				       sample->time);
		session_note(
			link->link.buffer->channel->session,
			"the kernel withheld some sched_switch events; the trace marks the gaps");
	}
	cpu->last_switch = sample->time;
}

static void take_tracepoint(struct sample *sample, const struct tap *tap, struct cursor raw)
{
	struct perf_link *link = sample->link;

	if (link->tracker && tap->binding.recipe && tap->binding.recipe->subjects[0] &&
	    !sample->reaped)
		judge(sample);
	if (tap->place.number == link->switches.id)
		take_switch(sample, raw);
	if (tap->lock.offset)
		locks_note(&tap->lock, raw, link->code);
	emit(sample, &tap->binding, raw.at, raw.left);
}

static void take_kprobe(struct sample *sample, const struct tap *tap, struct cursor raw,
			struct cursor *rest)
{
	struct wisp_raw_kprobe hit = {};

	cursor_take(&raw, sample->link->first_word);
	hit.ip = cursor_get(&raw, u64);
	hit.caller = cursor_get(&raw, u64);
	tap_read_registers(rest, &hit);
	emit(sample, &tap->binding, &hit, sizeof(hit));
}

static struct cursor take_raw(struct cursor *body)
{
	u32 size = cursor_get(body, u32);
	const void *bytes = cursor_take(body, size);

	return cursor_over(bytes, bytes ? size : 0);
}

static void take_from_bpf(struct sample *sample, struct cursor *body)
{
	struct perf_cpu *cpu = &sample->link->cpus[sample->cpu];
	struct cursor raw = take_raw(body), pieces = raw;
	u32 size = cursor_get(&pieces, struct user_copy).size;

	if (raw.left == sizeof(u32)) {
		cpu->width = cursor_get(&raw, u32);
		cpu->width_in_doubt = false;
		return;
	}
	if (raw.left == sizeof(struct pidns_ids) && sample->link->pidns_bpf) {
		struct pidns_ids notice = cursor_get(&raw, struct pidns_ids);

		notice.overflows = sample->link->tasks.overflows;
		pidns_bpf_keep(sample->link->pidns_bpf, notice);
		return;
	}
	if (pieces.failed || size > pieces.left)
		return;
	cpu->user_copy = resize(cpu->user_copy, raw.left, 1);
	memcpy(cpu->user_copy, raw.at, raw.left);
	cpu->user_copy_tid = sample->tid;
}

/* perf leaves out the ids of a task that is nearly gone, and global ids in a namespace. */
static void identify(struct sample *sample)
{
	struct tasks *tasks = &sample->link->tasks;

	sample->reaped = sample->tid == ~0U || sample->pid == ~0U;
	if (unlikely(sample->tid == ~0U))
		sample->tid = tasks->namespaced ? 0 : sample->common.tid;
	if (unlikely(sample->pid == ~0U))
		sample->pid = sample->tid;
	if (sample->inherited && sample->tid) /* its fork may have been lost */
		tasks_adopt(tasks, sample->tid);
	if (unlikely(tasks->namespaced)) {
		task_of(sample)->global_tid = sample->common.tid;
		if (sample->tid)
			tid_put(tasks->followed_globally, sample->common.tid,
				tid_in(tasks->followed, sample->tid));
	}
}

static void take_sample(struct perf_link *link, u32 cpu, struct cursor body)
{
	struct sample sample = { link, cpu };
	u64 id = cursor_get(&body, u64);
	const struct spout *spout = spout_find(link, id);
	struct cursor raw, common;

	sample.pid = cursor_get(&body, u32);
	sample.tid = cursor_get(&body, u32);
	sample.perf_time = cursor_get(&body, u64);
	sample.time = perf_clock_convert(&link->clock, sample.perf_time);
	if (!spout) {
		if (id == link->cpus[cpu].ring_id)
			take_from_bpf(&sample, &body);
		return;
	}
	sample.inherited = spout->tap->inherited;
	if (spout->tap->place.kind == WISP_SITE_TRACEPOINT)
		cursor_get(&body, u64); /* the period */
	if (link->counters)
		sample.counts = cursor_take(&body, cursor_get(&body, u64) * sizeof(u64));
	if (link->kernel_stacks) {
		sample.frame_count = cursor_get(&body, u64);
		sample.frames = cursor_take(&body, sample.frame_count * sizeof(u64));
	}
	common = raw = take_raw(&body);
	sample.common = cursor_get(&common, struct common_fields);
	if (link->stacks)
		sample.user_stack = stack_copy_take(&body);
	identify(&sample);
	if (body.failed)
		lose(&sample);
	else if (spout->tap->place.kind == WISP_SITE_TRACEPOINT)
		take_tracepoint(&sample, spout->tap, raw);
	else if (spout->tap->place.kind >= WISP_SITE_KPROBE)
		take_kprobe(&sample, spout->tap, raw, &body);
	else
		take_syscall(&sample, spout->tap, raw, &body);
}

static bool has_inherited_taps(const struct perf_link *link)
{
	for (const struct tap *tap = link->taps; tap; tap = tap->next)
		if (tap->inherited)
			return true;
	return false;
}

static void take_name(struct perf_link *link, u32 cpu, struct cursor body, bool exec)
{
	struct tasks *tasks = &link->tasks;
	u32 ids[2];

	cursor_copy(&body, ids, sizeof(ids));
	tasks_rename(tasks, ids[1], cursor_string(&body));
	if (!exec)
		return;
	switches_take_exec(&link->cpus[cpu].holder, tasks_find(tasks, ids[1]));
	tasks_find(tasks, ids[1])->lacks_code = tid_in(tasks->followed, ids[1]);
	if (ids[1] == tasks->launcher)
		tasks->launcher = 0;
}

/* The kernel also says that a task exits when it takes its events away. */
static void take_exit(struct perf_link *link, u32 cpu, struct cursor body, u64 time)
{
	struct task *task;
	u32 ids[3];

	cursor_copy(&body, ids, sizeof(ids));
	if (ids[0] == ids[2] && !tasks_find(&link->tasks, ids[2])->lacks_code)
		switches_take_exit(&link->cpus[cpu].holder, tasks_find(&link->tasks, ids[2]));
	if (!tid_in(link->tasks.followed, ids[2]))
		return;
	task = tasks_find(&link->tasks, ids[2]);
	if (task->detached) {
		task->detached = false;
		link->tasks.detached--;
	} else if (task->lacks_code && task->named_at == link->tasks.overflows &&
		   has_inherited_taps(link)) {
		task->detached = true;
		link->tasks.detached++;
		session_note(link->link.buffer->channel->session, PERF_DETACHED_GAP, task->name);
	}
	losses_review_threads(link, time);
}

static void take_record(struct perf_link *link, u32 cpu, const struct perf_event_header *header)
{
	struct cursor body = perf_record_body(header);
	u32 ids[4];

	if (link->stacks && header->type != PERF_RECORD_SAMPLE)
		stacks_take_change(link->stacks, header);
	switch (header->type) {
	case PERF_RECORD_SAMPLE:
		take_sample(link, cpu, body);
		break;
	case PERF_RECORD_FORK:
		cursor_copy(&body, ids, sizeof(ids));
		tasks_fork(&link->tasks, ids[1], ids[3], ids[0], ids[2]);
		if (link->tracker)
			judge_thread(link, ids[0], ids[2]);
		break;
	case PERF_RECORD_EXIT:
		take_exit(link, cpu, body, perf_record_time(header));
		break;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		cursor_copy(&body, ids, 2 * sizeof(u32));
		if (tid_in(link->tasks.followed, ids[1]))
			tasks_find(&link->tasks, ids[1])->lacks_code = false;
		break;
	case PERF_RECORD_COMM:
		take_name(link, cpu, body, header->misc & PERF_RECORD_MISC_COMM_EXEC);
		break;
	case PERF_RECORD_THROTTLE:
	case PERF_RECORD_UNTHROTTLE:
		losses_take_throttle(link, cpu, header->type == PERF_RECORD_THROTTLE,
				     perf_record_time(header));
		break;
	case PERF_RECORD_LOST:
		cursor_get(&body, u64);
		link->cpus[cpu].width_in_doubt = true;
		link->cpus[cpu].holder.known = false;
		tasks_note_overflow(&link->tasks);
		losses_take_overflow(link, cpu, cursor_get(&body, u64), perf_record_time(header));
		samples_find_missed_forks(link, false);
		break;
	}
}

/* Takes the records of the CPU that is furthest behind, until another is. */
static bool take_run(struct perf_link *link, u64 until)
{
	struct perf_cpu *cpus = link->cpus, *first = cpus;
	const struct perf_event_header *header;

	for (struct perf_cpu *cpu = cpus + 1; cpu < cpus + link->cpu_count; cpu++) {
		until = min(until, max(cpu->next_time, first->next_time));
		if (cpu->next_time < first->next_time)
			first = cpu;
	}
	if (first->next_time > until)
		return false;
	for (header = perf_ring_peek(&first->ring); perf_record_time(header) <= until;
	     header = perf_ring_peek(&first->ring)) {
		take_record(link, first - cpus, header);
		first->losses.last_record = perf_record_time(header);
		perf_ring_take(&first->ring, header);
	}
	first->next_time = perf_record_time(header);
	/* perf says so only with that ring's next record, and other CPUs' may come first. */
	if (!header && first->ring.was_full)
		tasks_note_overflow(&link->tasks);
	return true;
}

/*
 * The clock is read first: whatever caused a record that is older than that is in a
 * ring by then.
 */
void samples_drain(struct perf_link *link, bool final)
{
	u64 until = perf_clock_update(&link->clock);
	u32 count = link->cpu_count;

	samples_find_missed_forks(link, false);
	for (struct perf_cpu *cpu = link->cpus; cpu < link->cpus + count; cpu++) {
		perf_ring_refresh(&cpu->ring);
		cpu->next_time = perf_record_time(perf_ring_peek(&cpu->ring));
		if (link->syscall_bpf && cpu->next_time != PERF_NEVER)
			cpu->syscall_bpf_mute =
				syscall_bpf_is_mute(link->syscall_bpf, cpu - link->cpus);
	}
	while (take_run(link, until))
		;
	for (u32 cpu = 0; cpu < count; cpu++) {
		perf_ring_refresh(&link->cpus[cpu].ring);
		if (link->cpus[cpu].ring.was_full)
			tasks_note_overflow(&link->tasks);
	}
	losses_settle(link, final);
}
