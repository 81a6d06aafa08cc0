// SPDX-License-Identifier: MIT
/* Makes the module's raw record out of a sample, runs the recipe on it, and writes the result. */
#include <asm/unistd.h>

#include "consumerd/source/kernel/perf/backend.h"
#include "consumerd/source/kernel/perf/width.h"

static void lose(const struct kernel_sample *sample)
{
	const struct sample_context *context = &sample->perf->context;

	buffer_lose_between(sample->link->link.buffer, context->cpu, 1, context->time,
			    context->time);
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
static struct link_cpu *cpu_of(struct perf_link *link, const struct perf_sample *perf)
{
	u32 interruptions = link->evlist.cpus[perf->context.cpu].interruptions;
	struct link_cpu *cpu = &link->cpus[perf->context.cpu];

	if (unlikely(cpu->interruptions != interruptions)) {
		cpu->interruptions = interruptions;
		cpu->width_in_doubt = true;
		cpu->last_switch.known = false;
	}
	return cpu;
}

static enum syscall_width find_width(const struct kernel_sample *sample,
				     const struct kernel_evsel *event, const struct link_cpu *cpu,
				     const struct wisp_raw_syscall *call)
{
	bool new_registers = event->place.kind == WISP_SITE_SYSCALL_EXIT &&
			     (call->number < 0 || (call->number == __NR_execve && !call->result));
	struct stack_copy registers;

	if (event->bpf_reports_width)
		return cpu->width_in_doubt || cpu->syscall_bpf_mute ? SYSCALL_WIDTH_UNKNOWN :
								      cpu->width;
	if (!sample->user_stack)
		width_take_registers(&sample->perf->rest, &registers);
	return width_of(sample->user_stack ?: &registers, new_registers);
}

static void emit_exit(struct kernel_sample *sample, struct wisp_raw_syscall *call, u32 slot)
{
	const struct user_copy *user_copy = sample->user_copy;
	struct perf_link *link = sample->link;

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

static bool take_syscall(struct kernel_sample *sample, const struct kernel_evsel *event,
			 struct link_cpu *cpu)
{
	const struct sample_context *context = &sample->perf->context;
	bool exit = event->place.kind == WISP_SITE_SYSCALL_EXIT;
	struct wisp_raw_syscall call = { .room = -1 };
	struct cursor raw = sample->perf->raw;
	struct perf_link *link = sample->link;
	enum syscall_width width;
	u32 slot;

	cursor_take(&raw, link->first_word);
	call.number = cursor_get(&raw, s64);
	if (exit)
		call.result = cursor_get(&raw, s64);
	else
		cursor_copy(&raw, call.arguments, sizeof(call.arguments));
	width = find_width(sample, event, cpu, &call);
	slot = min((u64)call.number, WISP_SYSCALLS - 1) +
	       (width == SYSCALL_WIDTH_32) * WISP_SYSCALLS;
	if (width != SYSCALL_WIDTH_UNKNOWN &&
	    !renumbered_take(&link->renumbered, context, exit, &slot))
		return false;
	if (context->tid && cpu->user_copy_tid == context->tid &&
	    (cpu->user_copy->call.number == call.number || (exit && cpu->user_copy->late)))
		sample->user_copy = cpu->user_copy;
	cpu->user_copy_tid = 0;
	cpu->width_in_doubt = false;
	if (unlikely(width == SYSCALL_WIDTH_UNKNOWN))
		lose(sample);
	else if (exit)
		emit_exit(sample, &call, slot);
	else
		emit(sample, &link->calls[WISP_SITE_SYSCALL_ENTRY][slot], &call, sizeof(call));
	return true;
}

static void take_tracepoint(struct kernel_sample *sample, const struct kernel_evsel *event)
{
	struct cursor raw = sample->perf->raw;

	if (event->place.number == sample->link->switches.id)
		follow_check_switch(sample);
	if (event->lock.offset)
		locks_note(&event->lock, raw, sample->link->code);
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
	struct link_cpu *cpu = cpu_of(event->link, perf);
	struct stack_copy user_stack;

	if (event->link->watch.stacks) {
		user_stack = stack_copy_take(&perf->rest);
		sample.user_stack = &user_stack;
	}
	follow_identify(&sample);
	if (perf->rest.failed)
		lose(&sample);
	else if (is_syscall(event->place.kind))
		return take_syscall(&sample, event, cpu);
	else if (event->place.kind == WISP_SITE_TRACEPOINT)
		take_tracepoint(&sample, event);
	else
		take_kprobe(&sample, event);
	return true;
}

/* Its size tells what a BPF program has sent: a width, a thread's ids, or a call's memory. */
bool bpf_output_take(struct evsel *evsel, struct perf_sample *perf)
{
	struct perf_link *link = container_of(evsel, struct perf_link, bpf_output);
	struct link_cpu *cpu = cpu_of(link, perf);
	struct cursor raw = perf->raw, pieces = raw;
	u32 size = cursor_get(&pieces, struct user_copy).size;

	if (raw.left == sizeof(u32)) {
		cpu->width = cursor_get(&raw, u32);
		cpu->width_in_doubt = false;
	} else if (raw.left == sizeof(struct pidns_ids) && link->pidns_bpf) {
		struct pidns_ids ids = cursor_get(&raw, struct pidns_ids);

		ids.overflows = READ_ONCE(link->overflows);
		pidns_bpf_keep(link->pidns_bpf, ids);
	} else if (!pieces.failed && size <= pieces.left) {
		cpu->user_copy = resize(cpu->user_copy, raw.left, 1);
		memcpy(cpu->user_copy, raw.at, raw.left);
		cpu->user_copy_tid = perf->context.tid;
	}
	return true;
}
