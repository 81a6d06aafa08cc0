// SPDX-License-Identifier: MIT
/* Follows each thread from state to state. Its intervals meet, so they add up to its lifetime. */
#include "analyze/model/analysis.h"
#include "common/base/text.h"

/* Bits of sched_switch's prev_state. Higher ones only mark preemption. */
#define TASK_UNINTERRUPTIBLE 0x02
#define TASK_DEAD_OR_ZOMBIE 0x30
#define TASK_ASLEEP 0xff

const char *const state_names[STATE_COUNT] = {
	"unknown", "running", "runnable", "disk", "lock", "sleep",
};

/* Ends the thread's interval at @end. The caller has filled in what ended it. */
static void close_interval(struct analysis *analysis, struct interval *interval, u64 end)
{
	struct thread *thread = interval->thread;

	interval->state = thread->state;
	interval->cpu = thread->cpu;
	interval->begin = max(thread->since, analysis->scope.begin);
	interval->end = min(end, analysis->scope.end);
	interval->whole = elapsed(max(thread->entered, analysis->scope.begin), interval->end);
	if (!interval->open)
		thread->entered = end;
	interval->open |= interval->end < end;
	thread->since = max(thread->since, end);
	if (thread->state == STATE_UNKNOWN || interval->begin > interval->end ||
	    !thread_is_followed(analysis, thread))
		return;
	vector_for_each(listener, &analysis->interval_listeners)
		if (listener->of_all_threads || scope_has_thread(&analysis->scope, thread))
			listener->on_interval(listener->state, interval);
}

static void enter_state(const struct hit *hit, struct thread *thread, enum thread_state state)
{
	if (!thread->tid)
		return;
	close_interval(hit->analysis, &(struct interval){ thread, .event = hit->event }, hit->time);
	thread->state = state;
	thread->cpu = hit->event->cpu;
}

/* It is on a CPU. If no switch said so, one is missing or came before the trace. */
static void find_running(const struct hit *hit, struct thread *thread)
{
	struct analysis *analysis = hit->analysis;

	if (thread->state == STATE_RUNNING || !thread->tid || thread->tid == NO_ID ||
	    (thread->exiting && !thread->state))
		return;
	analysis->threads.missing_switches += thread->state && thread_is_followed(analysis, thread);
	close_interval(analysis, &(struct interval){ thread, .open = true }, hit->time);
	thread->entered = hit->time;
	thread->state = STATE_RUNNING;
	thread->cpu = hit->event->cpu;
}

/* Another thread leaves the CPU that this one was thought to have: it left after its last event. */
static void find_gone(struct analysis *analysis, struct thread *thread, u32 cpu)
{
	if (!thread || thread->state != STATE_RUNNING || thread->cpu != cpu)
		return;
	analysis->threads.missing_switches += thread_is_followed(analysis, thread);
	close_interval(analysis, &(struct interval){ thread },
		       max(thread->since, thread->last_seen));
	thread->state = thread->exiting ? STATE_UNKNOWN : STATE_SLEEP;
}

static enum thread_state state_after(const struct thread *thread, u64 bits)
{
	if (!(bits & TASK_ASLEEP))
		return STATE_RUNNABLE;
	if (bits & TASK_DEAD_OR_ZOMBIE)
		return STATE_UNKNOWN;
	if (thread->awaits_lock || (thread->in_call && string_after(thread->call, "futex")))
		return STATE_LOCK;
	return bits & TASK_UNINTERRUPTIBLE ? STATE_DISK : STATE_SLEEP;
}

static void take_switch(void *analysis, const struct hit *hit)
{
	struct thread *before = thread_get(analysis, hit->event, hit_integer(hit, 0));
	struct thread *after = thread_get(analysis, hit->event, hit_integer(hit, 1));
	struct cpu *cpu = cpu_of(analysis, hit->event);

	thread_rename(analysis, before, hit_text(hit, 3));
	thread_rename(analysis, after, hit_text(hit, 4));
	if (cpu->running != before)
		find_gone(analysis, cpu->running, hit->event->cpu);
	if (before->state)
		find_running(hit, before);
	enter_state(hit, before, state_after(before, hit_integer(hit, 2)));
	before->preempted = before->state == STATE_RUNNABLE;
	if (after->woken_early && after->state > STATE_RUNNABLE) {
		close_interval(analysis, &(struct interval){ after, .waker = after->early_waker },
			       after->since);
		after->state = STATE_RUNNABLE;
	}
	after->woken_early = false;
	enter_state(hit, after, STATE_RUNNING);
	*cpu = (struct cpu){ .running = after, .latest = after };
}

/* sched_waking runs on the waker's CPU and comes first, so a sched_wakeup after it does nothing. */
static void take_wakeup(void *analysis, const struct hit *hit)
{
	struct thread *thread = thread_get(analysis, hit->event, hit_integer(hit, 0));
	const struct cpu *cpu = cpu_of(analysis, hit->event);
	struct interval interval = { thread, .event = hit->event };

	if (!thread->tid || thread->state == STATE_RUNNABLE)
		return;
	interval.interrupt = cpu->interrupts[1] ?: cpu->interrupts[0];
	if (!interval.interrupt && !hit->thread->tid)
		interval.interrupt = "interrupt";
	if (!interval.interrupt && hit->thread->tid != NO_ID)
		interval.waker = hit->thread;
	thread_rename(analysis, thread, hit_text(hit, 1));
	thread->woken_early = thread->state == STATE_RUNNING;
	thread->early_waker = interval.waker;
	if (thread->woken_early)
		return;
	close_interval(analysis, &interval, hit->time);
	thread->state = STATE_RUNNABLE;
	thread->preempted = false;
}

static void take_sign_of_life(void *analysis, const struct hit *hit)
{
	if (hit->analysis->threads.hosts.items[hit->thread->host].has_switches)
		find_running(hit, hit->thread);
}

/* A thread that calls exec goes on under the main one's id, so no switch ever ends its own. */
static void take_exec(void *analysis, const struct hit *hit)
{
	struct cpu *cpu = cpu_of(analysis, hit->event);
	struct thread *caller, *successor;

	if (!hit->fields[1] || hit_integer(hit, 0) == hit_integer(hit, 1))
		return;
	successor = thread_get(analysis, hit->event, hit_integer(hit, 0));
	caller = thread_get(analysis, hit->event, hit_integer(hit, 1));
	caller->exiting = true;
	enter_state(hit, caller, STATE_UNKNOWN);
	if (cpu->running == caller) {
		enter_state(hit, successor, STATE_RUNNING);
		cpu->running = successor;
	}
}

static void take_hard_entry(void *analysis, const struct hit *hit)
{
	cpu_of(analysis, hit->event)->interrupts[1] = hit->fields[0] ? hit_name(hit, 0) : "timer";
}

static void take_soft_entry(void *analysis, const struct hit *hit)
{
	static const char *const names[] = { "tasklet", "timer",   "network", "network", "disk",
					     "disk",	"tasklet", "sched",   "timer",	 "rcu" };
	u64 vector = hit_integer(hit, 0);

	cpu_of(analysis, hit->event)->interrupts[0] =
		vector < ARRAY_SIZE(names) ? names[vector] : "softirq";
}

static void take_interrupt_exit(void *analysis, const struct hit *hit)
{
	cpu_of(analysis, hit->event)->interrupts[!hit->fields[0]] = NULL;
}

static void take_contention(void *analysis, const struct hit *hit)
{
	hit->thread->awaits_lock = hit->fields[0];
}

void schedule_listen(struct analysis *analysis)
{
	static const struct handler handlers[] = {
		{ "sched_switch",
		  take_switch,
		  { "prev_tid", "next_tid", "prev_state", "prev_comm", "next_comm" },
		  true },
		{ "sched_waking sched_wakeup sched_wakeup_new",
		  take_wakeup,
		  { "tid", "comm" },
		  true },
		{ "sched_process_exec", take_exec, { "tid", "old_tid" }, true },
		{ CALL_ENTRIES " " CALL_EXITS " sched_process_exec", take_sign_of_life, {}, true },
		{ "irq_handler_entry timer_hrtimer_expire_entry",
		  take_hard_entry,
		  { "name" },
		  true },
		{ "irq_softirq_entry", take_soft_entry, { "vec" }, true },
		{ "irq_handler_exit timer_hrtimer_expire_exit irq_softirq_exit",
		  take_interrupt_exit,
		  { "vec" },
		  true },
		{ "contention_begin contention_end lock_contention_*",
		  take_contention,
		  { "flags" },
		  true },
		{},
	};

	analysis_listen(analysis, handlers, analysis);
}

void schedule_catch_up(struct analysis *analysis)
{
	vector_for_each(thread, &analysis->threads.all)
		close_interval(analysis, &(struct interval){ *thread, .open = true },
			       analysis->now);
}
