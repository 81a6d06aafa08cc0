// SPDX-License-Identifier: MIT
/*
 * Decides whose samples are recorded: those of the target, if there is one, that the tracker takes,
 * if there is one. Events such as sched_switch name their subjects by global thread ids.
 */
#include "consumerd/drain/drain.h"
#include "consumerd/session/session.h"
#include "consumerd/source/kernel/minor_gaps.h"
#include "consumerd/source/kernel/perf/backend.h"

typedef bool thread_test(const struct kernel_sample *sample, u32 global_tid);

/* perf leaves out the ids of a task that is nearly gone, and global ids in a namespace. */
void follow_identify(struct kernel_sample *sample)
{
	struct sample_context *context = &sample->perf->context;
	struct perf_link *link = sample->link;
	const struct task *task;

	if (unlikely(context->tid == ~0U || context->pid == ~0U)) {
		if (context->tid == ~0U)
			context->tid = link->local_ids ? 0 : sample->common.tid;
		if (context->pid == ~0U)
			context->pid = sample_task(context, context->tid)->pid ?: context->tid;
		return;
	}
	if (unlikely(link->local_ids)) {
		link->local_ids[sample->common.tid % WISP_TIDS_MAX] = context->tid;
		link->global_ids[context->tid % WISP_TIDS_MAX] = sample->common.tid;
	}
	task = sample_task(context, context->tid);
	/* The sample of an inherited event shows a descendant, even if its fork was lost. */
	if (unlikely(task->pid != context->pid || (sample->per_thread && !task->followed)) &&
	    context->tid)
		tasks_learn(&context->group->tasks, context->tid, context->pid, context->perf_time,
			    sample->per_thread);
}

/* In a pid namespace, a thread that has had no sample yet is taken for an outsider, with id 0. */
static const struct task *find_task(const struct kernel_sample *sample, u32 global_tid)
{
	const u32 *local_ids = sample->link->local_ids;

	return sample_task(&sample->perf->context,
			   local_ids ? local_ids[global_tid % WISP_TIDS_MAX] : global_tid);
}

static bool is_followed(const struct kernel_sample *sample, u32 global_tid)
{
	return find_task(sample, global_tid)->followed;
}

/* Runs the tracker as if the sample were that thread's. The idle threads are nobody's. */
static bool is_tracked(const struct kernel_sample *sample, u32 global_tid)
{
	const struct task *task = find_task(sample, global_tid);
	struct perf_sample perf = { sample->perf->context };
	struct kernel_sample subject = { sample->link, &perf, { .tid = global_tid } };

	perf.context.pid = task->pid;
	perf.context.tid = task->tid;
	return global_tid &&
	       wisp_recipe_passes(sample->link->tracker, &(struct wisp_fetch){ .host = &subject },
				  sample_scratch(sample));
}

/* Whether @test takes one of the event's subjects, or the thread that it happened in. */
static bool concerns(const struct kernel_sample *sample, const struct wisp_recipe *recipe,
		     const u8 *raw, thread_test *test)
{
	for (int i = 0; i < WISP_SUBJECTS_MAX && recipe->subjects[i]; i++) {
		u32 tid;

		memcpy(&tid, raw + recipe->subjects[i], sizeof(tid));
		if (test(sample, tid))
			return true;
	}
	return !(sample->common.flags & FLAGS_INTERRUPT) && test(sample, sample->common.tid);
}

static bool target_takes(const struct kernel_sample *sample, const struct wisp_recipe *recipe,
			 const u8 *raw)
{
	const struct sample_context *context = &sample->perf->context;
	const struct task *task;

	if (recipe->ownerless)
		return sample->common.flags & FLAGS_INTERRUPT ||
		       context->pid != sample->link->own_pid;
	if (recipe->subjects[0])
		return concerns(sample, recipe, raw, is_followed);
	task = sample_task(context, context->tid);
	return (sample->per_thread || task->followed) && (recipe->launches || !task->waiting);
}

/* An event without subjects has the tracker in its own filter. */
bool follow_takes(const struct kernel_sample *sample, const struct wisp_recipe *recipe,
		  const u8 *raw)
{
	if (sample->link->target->pid && !target_takes(sample, recipe, raw))
		return false;
	return !sample->link->tracker || !recipe->subjects[0] ||
	       concerns(sample, recipe, raw, is_tracked);
}

static bool would_be_recorded(const struct kernel_sample *sample, u32 one, u32 other)
{
	const struct perf_link *link = sample->link;

	return (!link->target->pid || is_followed(sample, one) || is_followed(sample, other)) &&
	       (!link->tracker || is_tracked(sample, one) || is_tracked(sample, other));
}

void follow_check_switch(const struct kernel_sample *sample)
{
	const struct sample_context *context = &sample->perf->context;
	struct perf_link *link = sample->link;
	struct last_switch *last = &link->cpus[context->cpu].last_switch, before = *last;
	u32 previous = switch_take(&link->switches, sample->perf->raw, context, last);
	struct task expected;

	if (likely(!before.known || before.next == previous))
		return;
	expected = *find_task(sample, before.next);
	if (switch_ids_swapped(&before, &expected, find_task(sample, previous)) ||
	    !would_be_recorded(sample, before.next, previous))
		return;
	minor_gaps_add_switch(link->minor_gaps, context->cpu, before.time, context->time);
}

/* Whether events of whole CPUs are kept or dropped by what is known of threads. */
static bool needs_forks(const struct perf_link *link)
{
	vector_for_each(event, &link->evsels) {
		const struct wisp_recipe *recipe = (*event)->binding.recipe;

		if (link->tracker && recipe && recipe->subjects[0])
			return true;
		if (link->target->pid && !(*event)->evsel.per_thread &&
		    !(recipe && recipe->ownerless))
			return true;
	}
	return false;
}

/*
 * The gap is minor unless a thread turned up that should have been followed. That one may have been
 * seen to block, and then have run unseen, on any CPU.
 */
void follow_take_lost_forks(struct task_observer *observer, u64 begin, u64 end, bool missed_fork)
{
	struct perf_link *link = container_of(observer, struct perf_link, observer);
	const struct perf_reader *reader = &link->target->reader;

	if (!link->evlist.enabled)
		return;
	drain_note_gap_between(missed_fork && needs_forks(link) ? link->link.buffer :
								  link->minor_gaps,
			       BUFFER_EVERY_CPU, perf_reader_session_time(reader, begin),
			       perf_reader_session_time(reader, end));
	session_note(link->target->session,
		     "a full ring may have hidden forks or new names; the trace marks the gap");
}
