/* SPDX-License-Identifier: MIT */
/*
 * Each thread's scheduling state, from the scheduler's events, passed to listeners as intervals. A
 * thread's intervals adjoin and add up to its lifetime. Time that the trace does not show is an
 * interval of STATE_UNKNOWN.
 */
#ifndef WISP_ANALYZE_MODEL_SCHEDULE_H
#define WISP_ANALYZE_MODEL_SCHEDULE_H

#include "analyze/model/thread.h"

/* Options of `wisp record`. */
#define SCHEDULE_RECORD \
	"-k", "sched_switch", "-k", "sched_waking", "-k", "sched_wakeup_new", PROCESS_RECORD
#define INTERRUPT_RECORD \
	"-k", "irq_handler_e*", "-k", "irq_softirq_e*", "-k", "timer_hrtimer_expire_e*"

#define SCHEDULE_NEEDS "sched_switch", "sched_waking sched_wakeup"

extern const char *const state_names[STATE_COUNT];

/*
 * A period in which a thread was in one state. A live report may get it in several parts.
 *
 *   began         since                                     ended
 *     |  given before  |                                      |
 *                            begin |  in the span  | end
 */
struct interval {
	struct thread *thread;
	enum thread_state state;
	enum thread_state left_as; /* like `state`, but known even if wake-ups were not recorded */
	u64 began;
	u64 since;
	u64 ended;
	u64 begin;
	u64 end;
	u32 cpu;
	bool open;		   /* the state may have lasted beyond `ended` */
	bool goes_on;		   /* it is open because the trace ends, not because of a hole */
	bool in_scope;		   /* some of it is in the scope */
	const struct event *event; /* that ended it, or NULL */
	struct thread *waker;	   /* that ended a wait; NULL for an interrupt, or if unknown */
	const char *interrupt;	   /* that ended a wait */
};

struct schedule {
	struct hole_index *switches; /* holes in switches and wake-ups */
	struct hole_index *interrupts;
	struct hole_index *futexes;
	u64 missing_switches; /* in the scope */
};

void schedule_listen(struct analysis *analysis);

/* Passes each thread's unfinished interval to listeners, up to its host's latest event. */
void schedule_catch_up(struct analysis *analysis);
/* Gets one thread's unfinished interval up to @now, without passing it on. False if none. */
bool schedule_peek(const struct analysis *analysis, struct thread *thread, u64 now,
		   struct interval *interval);

/* Private to the model. */
void schedule_note_missing_event(struct analysis *analysis, struct thread *thread);
/* Passes the thread's unfinished interval up to @time to listeners, as a live report gets it. */
void schedule_split(struct analysis *analysis, struct thread *thread, u64 time);
/* The thread's state is known up to now, and then unknown until its next event. */
void schedule_forget(struct analysis *analysis, struct thread *thread);
void schedule_replace(struct thread *old, struct thread *new);
/* Whether the trace proves that @cpu has had no context switch after @since. */
bool schedule_no_switch_since(const struct analysis *analysis, const struct host *host,
			      const struct cpu *cpu, u64 since);

#endif
