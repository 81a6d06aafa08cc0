// SPDX-License-Identifier: MIT
#include "consumerd/source/kernel/perf/backend.h"

#include <unistd.h>

#include "common/base/error.h"
#include "common/proc/namespace.h"
#include "common/tracefs/tracefs.h"
#include "consumerd/session/budget.h"
#include "consumerd/source/kernel/minor_gaps.h"
#include "consumerd/source/kernel/recipe.h"

#define REGISTER_ARGUMENTS 6

static struct perf_link *perf_of(struct kernel_link *link)
{
	return container_of(link, struct perf_link, link);
}

/* Declares `link`, and stops its readers until the function returns. */
#define LOCKED(link, base)                      \
	struct perf_link *link = perf_of(base); \
	READER_GUARD(&link->target->reader)

static void perf_close(struct kernel_link *base)
{
	struct perf_link *link = perf_of(base);

	evlist_close(&link->evlist);
	tasks_unobserve(&link->target->tasks, &link->observer);
	target_unwatch(&link->watch);
	vector_for_each(event, &link->evsels)
		kernel_evsel_free(*event);
	syscalls_unbind(link, -1);
	buffer_destroy(base->buffer);
	buffer_destroy(link->minor_gaps);
	cleanup_close(&link->tracefs);
	renumbered_free(&link->renumbered);
	free(link->cpus);
	free(link->evsels.items);
	free(link->asked.evsels);
	free(link->tracker);
	free(link->global_ids);
	free(link->local_ids);
	free(link);
}

static int perf_check(struct kernel_link *base, const struct kernel_field *field, u32 site_kind)
{
	const u32 stacked = offsetof(struct wisp_raw_kprobe, arguments[REGISTER_ARGUMENTS]);

	for (const struct wisp_step *step = field->steps; step < field->steps + field->step_count;
	     step++) {
		if ((step->kind == WISP_STEP_FACT && !fact_is_known(step->from)) ||
		    (site_kind >= WISP_SITE_KPROBE &&
		     (step->kind == WISP_STEP_LOAD ||
		      (step->kind == WISP_STEP_MOVE && step->from >= stacked))))
			return fail(-EOPNOTSUPP,
				    "'%s' cannot be had through perf_event_open; it needs BPF or "
				    "wisp.ko",
				    field->name);
	}
	return 0;
}

/* The common fields take 8 bytes on most kernels, but 12 with lazy preemption's count. */
static int read_layout(struct perf_link *link)
{
	autoformat struct tracefs_format format = {};
	int error = format_read(link->tracefs, "sched:sched_switch", &format);

	if (error)
		return error;
	for (const struct tep_format_field *field = format.event->format.common_fields; field;
	     field = field->next)
		link->first_word = round_up(field->offset + field->size, sizeof(u64));
	return switches_describe(&link->switches, format.event);
}

static int set_up(struct perf_link *link, struct channel *channel, const kernel_fields *contexts)
{
	struct buffer_spec spec = { "kernel", "kernel", budget_own_rings(channel),
				    .counts = channel->counting };
	int error = link->tracefs < 0 ? link->tracefs : read_layout(link);

	vector_for_each(context, contexts)
		error = error ?: perf_check(&link->link, context, WISP_SITE_TRACEPOINT);
	if (error)
		return error;
	spec.contexts = schema_of_contexts(contexts);
	minor_gaps_attach(channel, &spec, &link->minor_gaps);
	error = buffer_create(channel, &spec, &link->link.buffer);
	error = error ?: target_watch(&link->watch, channel, "kernel events");
	return error ?: kernel_evlist_open(link, channel);
}

static int perf_link_open(struct channel *channel, const kernel_fields *contexts,
			  struct kernel_link **opened)
{
	struct perf_link *link;
	int error;

	if (channel->session->target->cgroup)
		return fail(-EOPNOTSUPP, "the kernel's events of a cgroup need BPF or wisp.ko");
	link = zalloc(sizeof(*link));
	link->link.backend = &perf_backend;
	link->target = channel->session->target;
	link->asked = sample_contexts_of(contexts);
	link->watch.stacks = link->asked.user_stack;
	link->kernel_stacks = kernel_field_find(contexts, "callstack_kernel");
	link->cpus = zalloc_apart(struct link_cpu, topology()->cpus);
	link->own_pid = getpid();
	link->tracefs = tracefs_open();
	if (processes_namespaced(&(struct stat){})) {
		link->global_ids = zalloc(WISP_TIDS_MAX * sizeof(u32));
		link->local_ids = zalloc(WISP_TIDS_MAX * sizeof(u32));
	}
	error = set_up(link, channel, contexts);
	if (error)
		perf_close(&link->link);
	else
		*opened = &link->link;
	return error;
}

static int perf_track(struct kernel_link *base, const struct wisp_recipe *tracker)
{
	LOCKED(link, base);

	free(link->tracker);
	link->tracker = tracker ? copy_of(tracker, tracker->size) : NULL;
	if (tracker) /* it asks for the process of any thread that an event names */
		target_scan_host(link->target);
	return 0;
}

static struct kernel_evsel *find_evsel(struct perf_link *link, u16 id)
{
	vector_for_each(event, &link->evsels)
		if ((*event)->binding.recipe && (*event)->binding.recipe->id == id)
			return *event;
	return NULL;
}

static int perf_bind(struct kernel_link *base, const struct wisp_place *place,
		     const struct wisp_recipe *recipe)
{
	struct kernel_evsel *event = find_evsel(perf_of(base), recipe->id);
	struct wisp_fetch_needs needs;
	int error = 0;
	LOCKED(link, base);

	if (wisp_recipe_verify(recipe, recipe->size, &needs))
		return fail(-E2BIG, "'%s' has more fields than a record can hold", place->name);
	link->has_timers |= recipe->tally.role == WISP_ROLE_END;
	if (is_syscall(place->kind)) {
		session_note(link->target->session,
			     "system calls' paths are recorded as addresses: reading them takes "
			     "wisp.ko or BPF");
		syscalls_bind(link, place->kind, place->number,
			      (struct bound_recipe){ copy_of(recipe, recipe->size), needs });
		return 0;
	}
	if (!event)
		error = kernel_evsel_open(link, place,
					  link->target->pid && !recipe->ownerless &&
						  !recipe->subjects[0],
					  NULL, &event);
	if (error)
		return error;
	free(event->binding.recipe);
	event->binding = (struct bound_recipe){ copy_of(recipe, recipe->size), needs };
	return 0;
}

static void perf_unbind(struct kernel_link *base, u16 id)
{
	struct kernel_evsel *event = find_evsel(perf_of(base), id);
	LOCKED(link, base);

	if (event) {
		kernel_evsel_check_returns(event);
		kernel_evsel_close(event);
	} else {
		perf_reader_flush(&link->target->reader);
		syscalls_unbind(link, id);
	}
}

static int perf_settle(struct kernel_link *base)
{
	LOCKED(link, base);

	return syscalls_settle(link);
}

static int perf_start(struct kernel_link *base)
{
	LOCKED(link, base);
	int error =
		link->minor_gaps ? 0 : minor_gaps_open(base->buffer->channel, &link->minor_gaps);

	if (error)
		return error;
	perf_reader_flush(&link->target->reader); /* forks that were lost before now leave no gap */
	for (u32 cpu = 0; cpu < topology()->cpus; cpu++)
		link->cpus[cpu].last_switch.known = false;
	evlist_enable(&link->evlist, true);
	return 0;
}

static void perf_stop(struct kernel_link *base)
{
	LOCKED(link, base);

	vector_for_each(event, &link->evsels)
		kernel_evsel_check_returns(*event);
	evlist_enable(&link->evlist, false);
}

static void perf_catch_up(struct kernel_link *base)
{
	target_flush(perf_of(base)->target);
}

static void perf_take_code(struct kernel_link *base, u64 slots[WISP_CODE_SLOTS])
{
	LOCKED(link, base);

	memcpy(slots, link->code, sizeof(link->code));
}

const struct kernel_backend perf_backend = {
	.name = "perf_event_open",
	.open = perf_link_open,
	.close = perf_close,
	.check = perf_check,
	.track = perf_track,
	.bind = perf_bind,
	.unbind = perf_unbind,
	.settle = perf_settle,
	.start = perf_start,
	.stop = perf_stop,
	.catch_up = perf_catch_up,
	.take_code = perf_take_code,
};
