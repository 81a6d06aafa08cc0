// SPDX-License-Identifier: MIT
/*
 * The thread state machine, driven by context switches, wake-ups and interrupts.
 *
 * During a hole on one CPU, any waiting thread may be woken, run there and block again. So only
 * threads running on other CPUs keep their states. The rest are unknown until their next event.
 */
#include "analyze/model/analysis.h"

/* Bits of sched_switch's prev_state. Higher ones only mark preemption. */
#define TASK_UNINTERRUPTIBLE 0x02
#define TASK_DEAD_OR_ZOMBIE 0x30
#define TASK_ONCE_DEAD 0xc0 /* before Linux 4.14; now parked or idle */
#define TASK_ASLEEP 0xff

#define INTERRUPTS "irq_handler_e* irq_softirq_e* timer_hrtimer_expire_e*"

const char *const state_names[STATE_COUNT] = {
	"unknown", "running", "runnable", "disk", "lock", "sleep",
};

static bool is_blocked(const struct thread *thread)
{
	return thread->state > STATE_RUNNABLE;
}

/* The kernel withholds all switches away from some threads, so those can run unnoticed. */
static bool may_have_run_unseen(const struct thread *thread)
{
	return !thread->has_left && thread->state == STATE_RUNNABLE &&
	       thread->entered < thread->host->missed_at;
}

/* Fills in the interval, except for what ended it. False if the thread has none. */
static bool describe(const struct analysis *analysis, struct interval *interval, u64 end)
{
	const struct scope *scope = &analysis->scope;
	const struct thread *thread = interval->thread;
	bool traced = thread_is_traced(thread);

	if (!thread->timed || thread->dead || (!traced && !thread->reported))
		return false;
	interval->state = interval->left_as =
		traced && !may_have_run_unseen(thread) ? thread->state : STATE_UNKNOWN;
	if (is_blocked(thread) && !host_has(thread->host, RECORDED_WAKEUPS))
		interval->state = STATE_UNKNOWN;
	interval->cpu = thread->cpu;
	interval->began = thread->entered;
	interval->since = thread->since;
	interval->ended = max(end, thread->since);
	interval->begin = max(interval->since, scope->begin);
	interval->end = min(interval->ended, scope->end);
	interval->in_scope =
		(interval->begin < interval->end || span_has(scope, interval->ended)) &&
		scope_has_thread(scope, thread);
	interval->end = max(interval->end, interval->begin);
	return true;
}

bool schedule_peek(const struct analysis *analysis, struct thread *thread, u64 now,
		   struct interval *interval)
{
	*interval = (struct interval){ thread, .open = true };
	return describe(analysis, interval, now);
}

/* Passes the thread's time up to @end to listeners. The caller has filled in what ended it. */
static void emit_interval(struct analysis *analysis, struct interval *interval, u64 end)
{
	struct thread *thread = interval->thread;

	if (describe(analysis, interval, end) && (interval->left_as || end > thread->since)) {
		thread->reported = true;
		vector_for_each(listener, &analysis->interval_listeners)
			if (interval->in_scope || listener->always)
				listener->on_interval(listener->state, interval);
	}
	thread->since = max(thread->since, end);
}

static void set_state(struct thread *thread, enum thread_state state)
{
	thread->state = state;
	thread->entered = thread->since;
	thread->timed = true;
	if (state > STATE_RUNNING && !thread->listed) {
		thread->listed = true;
		*vector_add(&thread->host->waiting) = thread;
	}
}

/* The thread's state is known up to @end, and unknown after that. */
static void make_state_unknown(struct analysis *analysis, struct thread *thread, u64 end)
{
	if (!thread->state)
		return;
	if (end > thread->since)
		emit_interval(analysis, &(struct interval){ thread, .open = true }, end);
	set_state(thread, STATE_UNKNOWN);
	thread->woken_early = thread->awaits_lock = false;
}

static void end_state(struct analysis *analysis, struct thread *thread, u64 end)
{
	struct cpu *cpu =
		thread->state == STATE_RUNNING ? host_cpu(thread->host, thread->cpu) : NULL;

	make_state_unknown(analysis, thread, end);
	if (cpu && cpu->running == thread)
		cpu->running = NULL;
}

/* The event that ended the thread's state is missing. Trust it only up to its last event. */
void schedule_note_missing_event(struct analysis *analysis, struct thread *thread)
{
	end_state(analysis, thread,
		  thread->state == STATE_RUNNING ? thread->last_seen : thread->since);
}

void schedule_split(struct analysis *analysis, struct thread *thread, u64 time)
{
	emit_interval(analysis, &(struct interval){ thread, .open = true, .goes_on = true }, time);
}

void schedule_forget(struct analysis *analysis, struct thread *thread)
{
	end_state(analysis, thread, analysis->now);
}

static void note_missing_switch(struct analysis *analysis, const struct thread *thread)
{
	analysis->schedule.missing_switches +=
		thread_is_traced(thread) && scope_has(&analysis->scope, thread, analysis->now);
}

void schedule_replace(struct thread *old, struct thread *new)
{
	struct cpu *cpu = old->state == STATE_RUNNING ? host_cpu(old->host, old->cpu) : NULL;

	new->listed = new->state > STATE_RUNNING;
	if (new->listed)
		*vector_add(&new->host->waiting) = new;
	if (cpu && cpu->running == old)
		cpu->running = new;
	old->state = STATE_UNKNOWN;
	old->dead = true;
}

bool schedule_no_switch_since(const struct analysis *analysis, const struct host *host,
			      const struct cpu *cpu, u64 since)
{
	return host_has(host, RECORDED_SWITCHES) && cpu->switched <= since &&
	       no_hole_on_cpu(analysis->schedule.switches, host, cpu - host->cpus.items, since);
}

static void forget_states(void *analysis, struct host *host, u32 number, u64 begin)
{
	/* The host's part of the trace may end before the hole. */
	begin = min(begin, host->now);
	vector_for_each(thread, &host->waiting) {
		(*thread)->listed = false;
		if ((*thread)->state > STATE_RUNNING)
			make_state_unknown(analysis, *thread, begin);
	}
	host->waiting.count = 0;
	vector_for_each(cpu, &host->cpus) {
		if (!cpu->running ||
		    (number != ALL_CPUS && cpu != &host->cpus.items[number % CPUS_MAX]))
			continue;
		if (cpu->running->state == STATE_RUNNING)
			make_state_unknown(analysis, cpu->running, begin);
		cpu->running = NULL;
	}
}

static bool is_watched(const struct hit *hit)
{
	return no_hole_on_cpu(hit->analysis->schedule.switches, hit->host, hit->event->cpu,
			      hit->time);
}

/* @thread is running, but its switch is missing, or came in a hole or before the trace. */
static __noinline void find_running(const struct hit *hit, struct cpu *cpu, struct thread *thread)
{
	struct analysis *analysis = hit->analysis;
	struct thread *other = cpu->running;
	u64 clear = last_hole_end_on_cpu(analysis->schedule.switches, hit->host, hit->event->cpu);
	u64 since = hit->time;

	if (other && thread_is_traced(other))
		hit->host->missed_at = hit->time;
	if (other && other->tid && other->state == STATE_RUNNING) {
		note_missing_switch(analysis, other);
		schedule_note_missing_event(analysis, other);
	}
	if (thread->state) {
		note_missing_switch(analysis, thread);
		thread->last_seen = thread->since;
		schedule_note_missing_event(analysis, thread);
		thread->last_seen = hit->time;
	} else if (!other && clear && cpu->switched <= clear && thread->timed) {
		since = min(clear, since);
	}
	if (clear > hit->time)
		return;
	cpu->running = thread;
	if (!thread->tid)
		return;
	emit_interval(analysis, &(struct interval){ thread, .open = true }, since);
	set_state(thread, STATE_RUNNING);
	thread->cpu = hit->event->cpu;
}

/* Whether the thread's futex calls are known. After a hole they are again once it blocks. */
static bool knows_call(const struct hit *hit, struct thread *thread)
{
	const struct analysis *analysis = hit->analysis;
	bool known = no_hole_for_thread(analysis->schedule.futexes, thread, thread->call_checked);

	if (!thread_call_is_known(analysis, thread))
		thread->in_call = false;
	if (!known)
		thread->call_checked = hit->time;
	return known;
}

static enum thread_state state_after(const struct hit *hit, struct thread *thread, u64 bits)
{
	if (!no_hole_on_host(hit->analysis->schedule.switches, hit->host, hit->time))
		return STATE_UNKNOWN;
	if (!(bits & TASK_ASLEEP))
		return STATE_RUNNABLE;
	if (!knows_call(hit, thread))
		return STATE_UNKNOWN;
	if (thread->awaits_lock || (thread->in_call && string_after(thread->call, "futex")))
		return STATE_LOCK;
	return bits & TASK_UNINTERRUPTIBLE ? STATE_DISK : STATE_SLEEP;
}

static void switch_out(const struct hit *hit, struct thread *thread, u64 bits)
{
	bool dies = bits & (TASK_DEAD_OR_ZOMBIE | (thread->exiting ? TASK_ONCE_DEAD : 0));
	enum thread_state state = dies ? STATE_UNKNOWN : state_after(hit, thread, bits);

	emit_interval(hit->analysis, &(struct interval){ thread, .event = hit->event }, hit->time);
	set_state(thread, state);
	thread->has_left = true;
	thread->preempted = state == STATE_RUNNABLE;
	thread->woken_early &= is_blocked(thread);
	if (dies)
		thread_retire(hit->analysis, thread);
}

static void switch_in(const struct hit *hit, struct thread *thread)
{
	struct analysis *analysis = hit->analysis;

	if (thread->state == STATE_RUNNING) {
		note_missing_switch(analysis, thread);
		schedule_note_missing_event(analysis, thread);
	} else if (is_blocked(thread) && thread->woken_early) {
		emit_interval(analysis,
			      &(struct interval){ thread, .waker = thread->early_waker,
						  .interrupt = thread->early_interrupt },
			      thread->since);
		set_state(thread, STATE_RUNNABLE);
	} else if (is_blocked(thread) && host_has(hit->host, RECORDED_WAKEUPS)) {
		schedule_note_missing_event(analysis, thread);
	}
	thread->woken_early = false;
	emit_interval(analysis, &(struct interval){ thread, .event = hit->event }, hit->time);
	set_state(thread, is_watched(hit) ? STATE_RUNNING : STATE_UNKNOWN);
	thread->cpu = hit->event->cpu;
}

enum {
	PREVIOUS,
	NEXT,
	PREVIOUS_STATE,
	PREVIOUS_NAME,
	NEXT_NAME,
};

static void on_switch(void *analysis, const struct hit *hit)
{
	struct cpu *cpu = host_cpu(hit->host, hit->event->cpu);
	struct thread *before = thread_on_cpu(analysis, hit->host, cpu, hit_integer(hit, PREVIOUS));
	struct thread *after = thread_get(analysis, hit->host, hit_integer(hit, NEXT));

	if (before == after || before->tid == NO_ID || after->tid == NO_ID)
		return;
	thread_rename(analysis, before, hit_text(hit, PREVIOUS_NAME));
	thread_rename(analysis, after, hit_text(hit, NEXT_NAME));
	/* One of the two threads must be traced, and it cannot be the idle task. */
	if (!before->tid || !after->tid)
		thread_mark_traced(before->tid ? before : after);
	if (cpu->running != before)
		find_running(hit, cpu, before);
	if (before->tid)
		switch_out(hit, before, hit_integer(hit, PREVIOUS_STATE));
	if (after->tid)
		switch_in(hit, after);
	*cpu = (struct cpu){ is_watched(hit) ? after : NULL, after, .switched = hit->time };
}

enum {
	WOKEN,
	WOKEN_NAME,
	LEVEL,
};

/*
 * An interrupt runs in the context of whichever thread it interrupts. So that thread is the waker
 * only if no interrupt was in progress: the event says so, or all interrupts were recorded.
 */
static void find_waker(const struct hit *hit, struct interval *wait, bool on_wakers_cpu)
{
	const struct cpu *cpu = host_cpu(hit->host, hit->event->cpu);
	bool seen = no_hole_on_cpu(hit->analysis->schedule.interrupts, hit->host, hit->event->cpu,
				   cpu->switched);
	u64 level = hit_integer(hit, LEVEL);

	if (hit->fields[LEVEL])
		wait->interrupt = level ? cpu->interrupts[level > 1] ?: "interrupt" : NULL;
	else
		wait->interrupt = cpu->interrupts[1] ?: cpu->interrupts[0];
	if (!wait->interrupt && !hit->thread->tid && on_wakers_cpu)
		wait->interrupt = "interrupt";
	if (!wait->interrupt && tid_is_real(hit->thread->tid) &&
	    (hit->fields[LEVEL] ||
	     (on_wakers_cpu && seen && host_has(hit->host, RECORDED_INTERRUPTS))))
		wait->waker = hit->thread;
}

static void wake(const struct hit *hit, bool on_wakers_cpu)
{
	struct analysis *analysis = hit->analysis;
	struct thread *thread = thread_get(analysis, hit->host, hit_integer(hit, WOKEN));
	struct interval wait = { thread, .event = hit->event };

	if (!tid_is_real(thread->tid))
		return;
	/* A runnable thread is woken only if preempted on its way to sleep, or if it ran unseen. */
	if (thread->state == STATE_RUNNABLE && thread->preempted)
		return;
	if (thread->state == STATE_RUNNABLE) {
		note_missing_switch(analysis, thread);
		schedule_note_missing_event(analysis, thread);
	}
	if (on_wakers_cpu || !host_has(hit->host, RECORDED_WAKINGS))
		find_waker(hit, &wait, on_wakers_cpu);
	if (wait.interrupt && (hit->fields[LEVEL] || !hit->thread->tid))
		thread_mark_traced(thread);
	thread_rename(analysis, thread, hit_text(hit, WOKEN_NAME));
	if (thread->state == STATE_RUNNING) {
		thread->woken_early = true;
		thread->early_waker = wait.waker;
		thread->early_interrupt = wait.interrupt;
		return;
	}
	if (!thread->state)
		wait = (struct interval){ thread, .event = hit->event };
	emit_interval(analysis, &wait, hit->time);
	set_state(thread, no_hole_on_host(analysis->schedule.switches, hit->host, hit->time) ?
				  STATE_RUNNABLE :
				  STATE_UNKNOWN);
	thread->preempted = thread->woken_early = false;
}

static void on_waking(void *analysis, const struct hit *hit)
{
	wake(hit, true);
}

/* sched_wakeup may run on the woken thread's CPU, and adds nothing to sched_waking. */
static void on_wakeup(void *analysis, const struct hit *hit)
{
	if (!host_has(hit->host, RECORDED_WAKINGS))
		wake(hit, false);
}

static void on_running_thread(void *analysis, const struct hit *hit)
{
	struct cpu *cpu = host_cpu(hit->host, hit->event->cpu);
	struct thread *thread = hit->thread;

	thread_mark_traced(thread);
	if (unlikely(cpu->running != thread) && host_has(hit->host, RECORDED_SWITCHES) &&
	    tid_is_real(thread->tid) && !thread->is_inner)
		find_running(hit, cpu, thread);
}

static void on_hard_entry(void *analysis, const struct hit *hit)
{
	host_cpu(hit->host, hit->event->cpu)->interrupts[1] =
		hit->fields[0] ? hit_name(hit, 0) : "timer";
}

static void on_soft_entry(void *analysis, const struct hit *hit)
{
	static const char *const names[] = { "tasklet", "timer",   "network", "network", "disk",
					     "disk",	"tasklet", "sched",   "timer",	 "rcu" };
	u64 vector = hit_integer(hit, 0);

	host_cpu(hit->host, hit->event->cpu)->interrupts[0] =
		vector < ARRAY_SIZE(names) ? names[vector] : "softirq";
}

static void on_interrupt_exit(void *analysis, const struct hit *hit)
{
	host_cpu(hit->host, hit->event->cpu)->interrupts[!hit->fields[0]] = NULL;
}

static void forget_interrupts(void *analysis, struct host *host, u32 number, u64 begin)
{
	vector_for_each(cpu, &host->cpus)
		if (number == ALL_CPUS || cpu == &host->cpus.items[number % CPUS_MAX])
			memset(cpu->interrupts, 0, sizeof(cpu->interrupts));
}

static void on_contention(void *analysis, const struct hit *hit)
{
	hit->thread->awaits_lock = hit->fields[0];
}

static struct hole_index *watch_holes(struct analysis *analysis, const char *events,
				      void (*on_hole)(void *, struct host *, u32, u64))
{
	struct hole_index *holes = hole_index_new(analysis, events, NEED_EVERY_HIT);

	holes->on_hole = on_hole;
	holes->state = analysis;
	return holes;
}

void schedule_listen(struct analysis *analysis)
{
	analysis->schedule = (struct schedule){
		watch_holes(analysis, "sched_switch sched_waking sched_wakeup", forget_states),
		watch_holes(analysis, INTERRUPTS, forget_interrupts),
		watch_holes(analysis, "syscall_{entry,exit}_futex", NULL),
	};
	analysis_listen(
		analysis, analysis,
		HANDLE_ALL("sched_switch", on_switch, "prev_tid", "next_tid", "prev_state",
			   "prev_comm", "next_comm"),
		HANDLE_ALL("sched_waking sched_wakeup_new", on_waking, "tid", "comm", "interrupt"),
		HANDLE_ALL("sched_wakeup", on_wakeup, "tid", "comm", "interrupt"),
		HANDLE_ALL(CALL_ENTRIES " " CALL_EXITS " sched_process_exec", on_running_thread),
		HANDLE_ALL("irq_handler_entry timer_hrtimer_expire_entry", on_hard_entry, "name"),
		HANDLE_ALL("irq_softirq_entry", on_soft_entry, "vec"),
		HANDLE_ALL("irq_handler_exit timer_hrtimer_expire_exit irq_softirq_exit",
			   on_interrupt_exit, "vec"),
		HANDLE_ALL("contention_begin contention_end lock_contention_*", on_contention,
			   "flags"));
}

void schedule_catch_up(struct analysis *analysis)
{
	vector_for_each(thread, &analysis->threads.all)
		schedule_split(analysis, *thread, (*thread)->host->now);
}
