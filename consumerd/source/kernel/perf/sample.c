// SPDX-License-Identifier: MIT
/* Makes the module's raw record out of a sample, runs the recipe on it, and writes the result. */
#include <asm/unistd.h>

#include "consumerd/drain/cells.h"
#include "consumerd/source/kernel/perf/backend.h"
#include "consumerd/source/kernel/perf/width.h"

static void lose(const struct kernel_sample *sample)
{
	const struct sample_context *context = &sample->perf->context;

	buffer_lose_between(sample->link->link.buffer, context->cpu, 1, context->time,
			    context->time);
}

static bool count(struct kernel_sample *sample, const struct wisp_recipe *recipe,
		  struct wisp_fetch *fetch, struct wisp_cell *draft)
{
	const struct sample_context *context = &sample->perf->context;
	struct wisp_timing timing = { context->time, .thread = sample->common.tid };
	u8 *start = draft->key - wisp_numbers_size(&recipe->tally), *end;

	fetch->limit = start + WISP_OUTPUT_MAX;
	end = wisp_fetch_run(fetch, recipe->steps, start);
	if (!end)
		return false;
	wisp_take_numbers(&recipe->tally, draft, timing.numbers);
	cells_count(sample->link->link.buffer, context->cpu, recipe->id, &recipe->tally, &timing,
		    draft, end - draft->key);
	return true;
}

/* Returns false if the event is lost. That includes one that a doubtful name has filtered out. */
static bool record(struct kernel_sample *sample, const struct wisp_recipe *recipe, const void *raw,
		   u32 size)
{
	struct wisp_fetch fetch = { .raw = raw, .raw_size = size, .host = sample };
	const struct sample_context *context = &sample->perf->context;
	u8 *output = sample_scratch(sample), *end;

	if (!follow_takes(sample, recipe, raw))
		return true;
	sample->name_in_doubt = false;
	if (wisp_recipe_filter(recipe) && !wisp_recipe_passes(recipe, &fetch, output))
		return !sample->name_in_doubt;
	if (recipe->tally.role)
		return count(sample, recipe, &fetch, (void *)output);
	fetch.limit = output + WISP_OUTPUT_MAX;
	end = wisp_fetch_run(&fetch, recipe->steps, output);
	if (end)
		buffer_write(sample->link->link.buffer, context->cpu, recipe->id, context->time,
			     output, end - output);
	return end;
}

static void emit(struct kernel_sample *sample, const struct bound_recipe *binding, const void *raw,
		 u32 size)
{
	if (binding->recipe && (unlikely(size < binding->needs.input || size > WISP_RAW_MAX) ||
				!record(sample, binding->recipe, raw, size)))
		lose(sample);
}

/* After missing records, what the earlier ones said may no longer hold. */
static void note_interruptions(struct perf_link *link, const struct perf_sample *perf)
{
	u32 interruptions = link->evlist.cpus[perf->context.cpu].interruptions;
	struct link_cpu *cpu = &link->cpus[perf->context.cpu];

	if (unlikely(cpu->interruptions != interruptions)) {
		cpu->interruptions = interruptions;
		cpu->last_switch.known = false;
	}
}

static bool is_32_bit(const struct kernel_sample *sample, bool exit,
		      const struct wisp_raw_syscall *call)
{
	bool new_registers =
		exit && (call->number < 0 || (call->number == __NR_execve && !call->result));
	struct stack_copy registers;

	if (!sample->user_stack)
		width_take_registers(&sample->perf->rest, &registers);
	return width_is_32(sample->user_stack ?: &registers, new_registers);
}

static bool take_syscall(struct kernel_sample *sample, const struct kernel_evsel *event)
{
	bool exit = event->place.kind == WISP_SITE_SYSCALL_EXIT;
	struct cursor raw = sample->perf->raw;
	struct perf_link *link = sample->link;
	struct wisp_raw_syscall call = {};
	u32 slot;

	cursor_take(&raw, link->first_word);
	call.number = cursor_get(&raw, s64);
	if (exit)
		call.result = cursor_get(&raw, s64);
	else
		cursor_copy(&raw, call.arguments, sizeof(call.arguments));
	slot = min((u64)call.number, WISP_SYSCALLS - 1) +
	       is_32_bit(sample, exit, &call) * WISP_SYSCALLS;
	if (!renumbered_take(&link->renumbered, &sample->perf->context, exit, &slot))
		return false;
	/* An event that is both ends one pair before it starts the next. */
	for (int starts = 0; starts < 2; starts++)
		vector_for_each(binding, &link->calls[event->place.kind][slot])
			if ((binding->recipe->tally.role == WISP_ROLE_START) == starts)
				emit(sample, binding, &call, sizeof(call));
	return true;
}

static void take_tracepoint(struct kernel_sample *sample, const struct kernel_evsel *event)
{
	struct cursor raw = sample->perf->raw;

	if (event->place.number == sample->link->switches.id)
		follow_check_switch(sample);
	emit(sample, &event->binding, raw.at, raw.left);
}

static void take_kprobe(struct kernel_sample *sample, const struct kernel_evsel *event)
{
	struct cursor raw = sample->perf->raw;
	struct wisp_raw_kprobe hit = {};

	cursor_take(&raw, sample->link->first_word);
	hit.ip = cursor_get(&raw, u64);
	hit.caller = cursor_get(&raw, u64);
	kprobe_take_registers(&sample->perf->rest, &hit);
	emit(sample, &event->binding, &hit, sizeof(hit));
}

bool kernel_sample_take(struct evsel *evsel, struct perf_sample *perf)
{
	const struct kernel_evsel *event = container_of(evsel, struct kernel_evsel, evsel);
	struct cursor raw = perf->raw;
	struct kernel_sample sample = { event->link, perf, cursor_get(&raw, struct common_fields),
					evsel->per_thread };
	struct stack_copy user_stack;

	/* A pair may have begun on another group's CPU. */
	if (event->link->has_timers && !perf_reader_others_reached(&perf->context))
		return false;
	note_interruptions(event->link, perf);
	if (event->link->watch.stacks) {
		user_stack = stack_copy_take(&perf->rest);
		sample.user_stack = &user_stack;
	}
	follow_identify(&sample);
	if (perf->rest.failed)
		lose(&sample);
	else if (is_syscall(event->place.kind))
		return take_syscall(&sample, event);
	else if (event->place.kind == WISP_SITE_TRACEPOINT)
		take_tracepoint(&sample, event);
	else
		take_kprobe(&sample, event);
	return true;
}
