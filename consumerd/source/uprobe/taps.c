// SPDX-License-Identifier: MIT
#include "consumerd/source/uprobe/taps.h"

#include <search.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/order.h"
#include "common/base/units.h"
#include "consumerd/source/uprobe/layout.h"

#define RING_SIZE (64 * MIB)
#define RING_SIZE_WITH_STACKS (256 * MIB)
#define RING_SIZE_MAX GIB
#define CHANGES_RING_SIZE MIB

/* Breakpoints that went in together, and come out when none of them is wanted. */
struct attachment {
	descriptor_list descriptors;
	bool wanted;
};

static int compare_taps(const void *left, const void *right)
{
	const struct text *a = &((const struct tap *)left)->identity;
	const struct text *b = &((const struct tap *)right)->identity;

	return (int)a->length - (int)b->length ?: memcmp(a->bytes, b->bytes, a->length);
}

static void tap_free(void *data)
{
	struct tap *tap = data;

	text_free(&tap->identity);
	uprobe_event_free(&tap->event);
	recorder_filters_free(&tap->wanted);
	recorder_filters_free(&tap->filters);
	free(tap->refusal);
	free(tap);
}

void taps_free(struct taps *taps)
{
	taps_apply(taps);
	pump_close(&taps->pump);
	uprobe_program_close(&taps->program);
	tdestroy(taps->index, tap_free);
	free(taps->attachments.items);
}

bool taps_are_confined(const struct channel *channel)
{
	uid_t owner = channel->session->owner.uid;

	return channel->domain == DOMAIN_KERNEL && owner && owner != geteuid();
}

int taps_get(struct taps *taps, const struct site *site, struct uprobe_event *event,
	     struct tap **result)
{
	struct tap tap = { {}, site->image, site->rank, { site->offset, site->semaphore } },
		   **known;

	text_printf(&tap.identity, "%llx %llx ", site->image->key, site->offset);
	uprobe_event_identify(event, &tap.identity);
	known = tfind(&tap, &taps->index, compare_taps);
	if (known || taps->count == TAPS_MAX) {
		text_free(&tap.identity);
		*result = known ? *known : NULL;
		return known ? 0 :
			       fail(-E2BIG, "a channel may probe %d places; narrow the pattern",
				    TAPS_MAX);
	}
	tap.schema = event->schema;
	tap.event = *event;
	*event = (struct uprobe_event){};
	*result = taps->all[taps->count++] = copy_of(&tap, sizeof(tap));
	tsearch(*result, &taps->index, compare_taps);
	return 0;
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

static void take_hit(struct uprobe_program *program, const struct uprobe_hit *hit,
		     struct cursor rest)
{
	struct taps *taps = container_of(program, struct taps, program);
	struct cursor fields = cursor_over(cursor_take(&rest, hit->fields_size), hit->fields_size);
	struct origin origin = { 0, hit->cpu, hit->pid, hit->tid, hit->uid, hit->gid, hit->name };
	struct tap *tap = taps->all[hit->id];
	struct pump *pump = &taps->pump;
	struct process *process;

	pump_catch_up(pump, hit->time + taps->clock_lead);
	process = processes_get(&pump->recorder.stacks->processes, hit->pid);
	if (!process->followed || process->waiting ||
	    (READ_ONCE(taps->skips_library) && process->has_library))
		return;
	origin.time = perf_clock_convert(&pump->clock, hit->time + taps->clock_lead);
	origin.counts = cursor_over(rest.at, program->shared->counters * sizeof(u64));
	cursor_take(&rest, origin.counts.left);
	take_stack(rest, &origin.stack);
	tap->hits++;
	if (recorder_filters_pass(&tap->filters, &origin, fields))
		recorder_write(&pump->recorder, &origin, hit->id, fields);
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

static void lose_hits(struct pump *pump, u32 cpu, u64 count, u64 since)
{
	buffer_lose_between(pump->recorder.buffer, cpu, count, since,
			    session_now(pump->channel->session));
}

static void take_hits(struct pump *pump)
{
	struct taps *taps = container_of(pump, struct taps, pump);
	u64 *lost = taps->program.shared->lost, since = taps->counted_at;

	taps->clock_lead = measure_lead(pump->clock.cycles);
	uprobe_program_consume(&taps->program);
	taps->counted_at = session_now(pump->channel->session);
	for (u32 cpu = 0; cpu < min(pump->channel->geometry.cpus, HIT_CPUS_MAX); cpu++)
		if (READ_ONCE(lost[cpu]))
			lose_hits(pump, cpu, __atomic_exchange_n(&lost[cpu], 0, __ATOMIC_RELAXED),
				  since);
}

/* A new process is heard until it is known to be a stranger, so none of the target's is missed. */
static void note_process(void *data, const struct process *process)
{
	struct taps *taps = data;
	u8 *byte = &taps->program.shared->ignored[process->id % HIT_PIDS_MAX / 8];
	u8 bit = 1 << process->id % 8;

	WRITE_ONCE(*byte, process->followed || process->exited ? *byte & ~bit : *byte | bit);
}

static void note_code(void *data, u32 pid, const struct code_map *map)
{
	struct taps *taps = data;

	taps->on_code(taps, pid, map);
}

static int start_pump(struct taps *taps, struct channel *channel)
{
	static const char *const contexts[] = { "pid", "tid", "procname", NULL };
	struct pump *pump = &taps->pump;
	autofree pid_list everyone = {};
	struct processes *processes;
	int error;

	*pump = (struct pump){ CHANGES_RING_SIZE, .take_others = take_hits, taps->program.ring_fd,
			       .recorder.has_counters = true };
	error = pump_open(pump, channel, "probes",
			  channel->domain == DOMAIN_KERNEL ? contexts : (const char *[]){ NULL });
	if (error)
		return error;
	process_family(0, &everyone);
	pthread_mutex_lock(&pump->lock);
	processes = &pump->recorder.stacks->processes;
	processes->on_change = note_process;
	processes->on_code = note_code;
	processes->data = taps;
	vector_for_each(pid, &everyone)
		note_process(taps, processes_get(processes, *pid));
	pthread_mutex_unlock(&pump->lock);
	taps->program.shared->stacks = channel_has_context(channel, "callstack_user");
	return 0;
}

static void tell_of_tasks(struct uprobe_shared *shared, const struct channel *channel)
{
	shared->member = taps_are_confined(channel) ? channel->session->owner.uid : 0;
	if (!shared->member && !shared->namespace_device)
		return;
	layout_read(&shared->layout);
	if (!shared->layout.known)
		session_note(channel->session, "the kernel has no BTF, so %s",
			     shared->member ? "probes' values are withheld; record as root" :
					      "probes miss the processes of nested pid namespaces");
}

static int open_program(struct uprobe_program *program, const struct channel *channel)
{
	const struct wisp_geometry *shape = &channel->geometry;
	u64 size =
		channel_has_context(channel, "callstack_user") ? RING_SIZE_WITH_STACKS : RING_SIZE;
	autofree VECTOR(int) counters = {};
	int error;

	while (size < RING_SIZE_MAX && size < shape->cpus * wisp_data_size(shape))
		size *= 2;
	while (channel->session->memory &&
	       size > cpu_set_count(&topology()->present) * wisp_data_size(shape))
		size /= 2;
	vector_for_each(name, &channel->contexts)
		if (string_after(*name, PERF_CPU_PREFIX) &&
		    (*vector_add(&counters) = perf_counter_find(*name + strlen(PERF_CPU_PREFIX))) <
			    0)
			return -EINVAL;
	if (counters.count > HIT_COUNTERS_MAX)
		return fail(-E2BIG, "probes can carry at most %d counters", HIT_COUNTERS_MAX);
	program->take_hit = take_hit;
	error = uprobe_program_open(program, shape->cpus, size, counters.count);
	vector_for_each(number, &counters)
		error = error ?:
				uprobe_program_add_counter(program, &perf_counters[*number],
							   shape->cpus);
	if (error)
		uprobe_program_close(program);
	else
		tell_of_tasks(program->shared, channel);
	return error;
}

int taps_prepare(struct taps *taps, struct channel *channel, bool to_run)
{
	int error = 0;

	if (taps->pump.channel)
		return recorder_check(&taps->pump.recorder);
	if (taps->program_contexts != channel->contexts.count)
		uprobe_program_close(&taps->program);
	taps->program_contexts = channel->contexts.count;
	if (!taps->program.object)
		error = open_program(&taps->program, channel);
	return error ?: to_run ? start_pump(taps, channel) : 0;
}

static void detach_unwanted(struct taps *taps)
{
	size_t kept = 0;

	vector_for_each(attachment, &taps->attachments)
		(*attachment)->wanted = false;
	for (struct tap **tap = taps->all; tap < taps->all + taps->count; tap++)
		if ((*tap)->attachment && (*tap)->wanted.offered)
			(*tap)->attachment->wanted = true;
	for (struct tap **tap = taps->all; tap < taps->all + taps->count; tap++)
		if ((*tap)->attachment && !(*tap)->attachment->wanted)
			(*tap)->attachment = NULL;
	vector_for_each(attachment, &taps->attachments) {
		if ((*attachment)->wanted) {
			taps->attachments.items[kept++] = *attachment;
		} else {
			uprobe_program_detach(&(*attachment)->descriptors);
			free(*attachment);
		}
	}
	taps->attachments.count = kept;
}

static int declare(struct taps *taps, u16 id)
{
	struct tap *tap = taps->all[id];
	struct uprobe_event *event = &tap->event;
	int error;

	if (tap->breakpoint.cookie || (!event->schema && !event->call))
		return 0;
	error = uprobe_program_add_event(&taps->program, id, event, &tap->breakpoint.cookie);
	if (error)
		return error;
	return event->schema ?
		       buffer_declare(taps->pump.recorder.buffer, id, steal(event->schema)) :
		       0;
}

/* One instruction that the kernel refuses fails them all, so it is found by halving. */
static void attach(struct taps *taps, struct tap **group, size_t count,
		   struct attachment *attachment)
{
	autofree struct breakpoint *breakpoints = resize(NULL, count, sizeof(*breakpoints));
	int error;

	for (size_t i = 0; i < count; i++)
		breakpoints[i] = group[i]->breakpoint;
	error = uprobe_program_attach(&taps->program, group[0]->image, breakpoints, count,
				      &attachment->descriptors);
	if (count > 1 && (error == -ENOTSUP || error == -EINVAL)) {
		attach(taps, group, count / 2, attachment);
		attach(taps, group + count / 2, count - count / 2, attachment);
		return;
	}
	for (size_t i = 0; i < count; i++) {
		group[i]->attachment = error ? NULL : attachment;
		group[i]->refusal = error ? string_copy(failure()) : NULL;
	}
}

/*
 * Of the probes at one instruction, the kernel runs the latest first. An entry must come before
 * its return, and a callee's return before its caller's.
 */
static int compare_turns(const void *left, const void *right)
{
	const struct tap *a = *(struct tap *const *)left, *b = *(struct tap *const *)right;

	return order_of(a->image->key, b->image->key) ?:
		       order_of(b->rank, a->rank)     ?:
		       order_of((u16)a->breakpoint.cookie, (u16)b->breakpoint.cookie);
}

static void attach_wanted(struct taps *taps)
{
	autofree tap_list waiting = {};

	for (u32 id = 0; id < taps->count; id++) {
		struct tap *tap = taps->all[id];

		if (!tap->filters.offered || tap->attachment || tap->refusal)
			continue;
		if (declare(taps, id))
			tap->refusal = string_copy(failure());
		else
			*vector_add(&waiting) = tap;
	}
	vector_sort(&waiting, compare_turns);
	for (size_t first = 0, end = 1; first < waiting.count; end++) {
		struct tap **group = waiting.items + first;
		struct attachment *attachment;

		if (end < waiting.count && waiting.items[end]->image == group[0]->image &&
		    !waiting.items[end]->rank == !group[0]->rank)
			continue;
		attachment = *vector_add(&taps->attachments) = zalloc(sizeof(*attachment));
		attach(taps, group, end - first, attachment);
		first = end;
	}
}

void taps_apply(struct taps *taps)
{
	bool any = false;

	if (!taps->pump.channel)
		return;
	for (u32 id = 0; id < taps->count; id++)
		any |= taps->all[id]->wanted.offered;
	WRITE_ONCE(taps->program.shared->on, any);
	detach_unwanted(taps);
	pthread_mutex_lock(&taps->pump.lock);
	pump_drain(&taps->pump);
	for (struct tap **tap = taps->all; tap < taps->all + taps->count; tap++) {
		recorder_filters_free(&(*tap)->filters);
		(*tap)->filters = (*tap)->wanted;
		(*tap)->wanted = (struct recorder_filters){};
	}
	pthread_mutex_unlock(&taps->pump.lock);
	attach_wanted(taps);
}
