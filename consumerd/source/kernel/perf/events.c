// SPDX-License-Identifier: MIT
/* Says what a link's perf events should give, and adds them to its evlist. */
#include <asm/perf_regs.h>

#include "common/base/error.h"
#include "consumerd/session/budget.h"
#include "consumerd/source/kernel/kprobe.h"
#include "consumerd/source/kernel/perf/backend.h"
#include "consumerd/source/kernel/perf/width.h"

#define RETURNS_AWAITED_MIN 10 /* by one of perf's kretprobes at once; or two for each CPU */

/* A function's arguments in their order, then its result. */
#ifdef __x86_64__
static const u8 registers[] = { PERF_REG_X86_DI, PERF_REG_X86_SI, PERF_REG_X86_DX, PERF_REG_X86_CX,
				PERF_REG_X86_R8, PERF_REG_X86_R9, PERF_REG_X86_AX };
#else
static const u8 registers[] = { 0, 1, 2, 3, 4, 5, 0 };
#endif

static u64 register_mask(void)
{
	u64 mask = 0;

	for (size_t i = 0; i < ARRAY_SIZE(registers); i++)
		mask |= 1ULL << registers[i];
	return mask;
}

void kprobe_take_registers(struct cursor *sample, struct wisp_raw_kprobe *raw)
{
	u64 mask = register_mask(), values[ARRAY_SIZE(registers)];

	cursor_get(sample, u64); /* the ABI */
	cursor_copy(sample, values, __builtin_popcountll(mask) * sizeof(u64));
	for (size_t i = 0; i < ARRAY_SIZE(registers); i++) {
		u64 value = values[__builtin_popcountll(mask & ((1ULL << registers[i]) - 1))];

		*(i + 1 < ARRAY_SIZE(registers) ? &raw->arguments[i] : &raw->result) = value;
	}
}

static int aim_at_function(const struct wisp_place *place, bool at_return,
			   struct perf_event_attr *attributes)
{
	attributes->sample_type |= PERF_SAMPLE_REGS_INTR;
	attributes->sample_regs_intr = register_mask();
	return kprobe_aim(place, at_return, attributes);
}

static int describe(struct kernel_evsel *event)
{
	struct perf_event_attr *attributes = &event->evsel.attributes;
	const struct perf_link *link = event->link;

	*attributes =
		(struct perf_event_attr){ PERF_TYPE_TRACEPOINT, .config = event->place.number,
					  .sample_period = 1,	.sample_type = PERF_SAMPLE_RAW,
					  .disabled = 1,	.exclude_callchain_user = 1 };
	/* Without the period, an event that counts nanoseconds gives a sample for each of them. */
	if (event->place.kind == WISP_SITE_TRACEPOINT)
		attributes->sample_type |= PERF_SAMPLE_PERIOD;
	sample_contexts_ask(&link->asked, attributes);
	if (link->asked.counters)
		event->evsel.leader = &link->leader;
	if (link->kernel_stacks)
		attributes->sample_type |= PERF_SAMPLE_CALLCHAIN;
	if (is_syscall(event->place.kind) && !link->asked.user_stack)
		width_ask_registers(attributes);
	if (event->place.kind < WISP_SITE_KPROBE)
		return 0;
	return aim_at_function(&event->place, event->place.kind == WISP_SITE_KRETPROBE, attributes);
}

/* perf does not say when a kretprobe had no room for a call, so the calls are counted beside it. */
static int count_calls(struct kernel_evsel *event)
{
	struct evsel *count = &event->call_count;

	*count = (struct evsel){ { .disabled = 1 }, event->place.name };
	return aim_at_function(&event->place, false, &count->attributes) ?:
		       evlist_add(&event->link->evlist, count);
}

void kernel_evsel_check_returns(struct kernel_evsel *event)
{
	struct evlist *evlist = &event->link->evlist;
	u64 awaited_max = max(2 * topology()->cpus, (u32)RETURNS_AWAITED_MIN);
	/* Calls are read first, so that those which go by meanwhile cannot pass for missed ones. */
	u64 calls = event->call_count.name && evlist->enabled ?
			    evlist_count(evlist, &event->call_count) :
			    0;

	if (!calls || calls <= evlist_count(evlist, &event->evsel) + awaited_max)
		return;
	evlist_mark_gap(evlist, BUFFER_EVERY_CPU, event->opened,
			perf_reader_now(&evlist->target->reader));
	session_note(evlist->target->session,
		     "'%s' had too many calls in progress for perf to see them all return; "
		     "the trace marks a gap, and wisp.ko would count them",
		     event->place.name);
}

int kernel_evsel_open(struct perf_link *link, const struct wisp_place *place, bool per_thread,
		      char *filter, struct kernel_evsel **opened)
{
	struct kernel_evsel *event = *vector_add(&link->evsels) = zalloc(sizeof(*event));
	int error;

	*event = (struct kernel_evsel){
		{ .name = event->place.name, filter, .take = kernel_sample_take },
		.link = link,
		*place,
		.opened = perf_reader_now(&link->target->reader)
	};
	/* At a fork the kernel would look for a kprobe's name in the traced program, and fail. */
	event->evsel.per_thread =
		per_thread && !link->asked.counters && place->kind < WISP_SITE_KPROBE;
	error = describe(event) ?: evlist_add(&link->evlist, &event->evsel);
	if (!error && place->kind == WISP_SITE_KRETPROBE && !link->asked.counters)
		error = count_calls(event);
	if (error)
		kernel_evsel_close(event);
	else
		*opened = event;
	return error;
}

void kernel_evsel_free(struct kernel_evsel *event)
{
	free(event->binding.recipe);
	free((char *)event->evsel.filter);
	free(event);
}

void kernel_evsel_close(struct kernel_evsel *event)
{
	struct perf_link *link = event->link;
	KEEP_FAILURE();

	if (event->call_count.name)
		evlist_remove(&link->evlist, &event->call_count);
	evlist_remove(&link->evlist, &event->evsel);
	for (u32 cpu = 0; event->place.number == link->switches.id && cpu < topology()->cpus; cpu++)
		link->cpus[cpu].last_switch.known = false;
	vector_for_each(each, &link->evsels)
		if (*each == event)
			vector_remove(&link->evsels, each);
	kernel_evsel_free(event);
}

int kernel_evlist_open(struct perf_link *link, struct channel *channel)
{
	u64 ring_size =
		budget_staging_ring(channel, link->watch.stacks ? STAGING_STACKS : STAGING_PLAIN);
	READER_GUARD(&link->target->reader);

	link->observer.lost = follow_take_lost_forks;
	tasks_observe(&link->target->tasks, &link->observer);
	link->evlist = (struct evlist){ link->link.buffer, ring_size,
					.reads_groups = link->asked.counters };
	link->leader = (struct evsel){ { PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY },
				       "kernel events",
				       .auxiliary = true };
	return evlist_open(&link->evlist, link->target, "kernel events") ?:
		       evlist_add(&link->evlist, &link->leader)		 ?:
		       sample_contexts_add_counters(&link->asked, &link->evlist, &link->leader);
}
