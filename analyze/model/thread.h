/* SPDX-License-Identifier: MIT */
/*
 * The threads of a trace: who they are (threads.c) and what they are doing (schedule.c). A thread
 * lasts as long as the analysis; an id that is used again makes a new one.
 */
#ifndef WISP_ANALYZE_MODEL_THREAD_H
#define WISP_ANALYZE_MODEL_THREAD_H

#include "analyze/tally/map.h"

#define NO_ID 0xffffffffU
#define CPUS_MAX 8192

/* Options of `wisp record` for the events that the model follows. */
#define PROCESS_RECORD \
	"-k", "sched_process_fork", "-k", "sched_process_exec", "-k", "sched_process_exit"
#define SCHEDULE_RECORD \
	"-k", "sched_switch", "-k", "sched_waking", "-k", "sched_wakeup_new", PROCESS_RECORD
#define SCHEDULE_NEEDS                                      \
	{                                                   \
		"sched_switch", "sched_waking sched_wakeup" \
	}
#define INTERRUPT_RECORD \
	"-k", "irq_handler_e*", "-k", "irq_softirq_e*", "-k", "timer_hrtimer_expire_e*"

#define CALL_ENTRIES "syscall_entry_* compat_syscall_entry_*"
#define CALL_EXITS "syscall_exit_* compat_syscall_exit_*"

struct analysis;

enum thread_state {
	STATE_UNKNOWN, /* not yet seen by the scheduler's events, or gone */
	STATE_RUNNING,
	STATE_RUNNABLE,
	STATE_DISK,
	STATE_LOCK,
	STATE_SLEEP,
	STATE_COUNT,
};

extern const char *const state_names[STATE_COUNT];

struct thread {
	u32 tid;
	u32 pid; /* NO_ID until it is known */
	u32 host;
	u32 index; /* counts the threads of the trace */
	const char *name;
	struct thread *parent;

	enum thread_state state;
	u64 last_seen; /* its latest event */
	u64 entered;   /* the state */
	u64 since;     /* listeners have had its time up to here */
	u32 cpu;
	bool exiting;
	bool followed;
	bool preempted;
	bool awaits_lock; /* of the kernel's */
	bool woken_early; /* before it had left the CPU */
	struct thread *early_waker;

	const char *call; /* its latest system call */
	u64 call_time;	  /* 0 if the trace lacks the entry */
	bool in_call;
};

/* A stretch of a thread's time in one state, cut to the scope. */
struct interval {
	struct thread *thread;
	enum thread_state state;
	u64 begin;
	u64 end;
	u64 whole; /* its length, with any earlier piece that was given as open */
	u32 cpu;
	bool open;		   /* its true end is not known, or not yet */
	const struct event *event; /* that ended it, or NULL */
	struct thread *waker;	   /* that ended a wait; NULL for an interrupt, or if unknown */
	const char *interrupt;	   /* that ended a wait */
};

struct cpu {
	struct thread *running;	   /* as the scheduler's events say */
	struct thread *latest;	   /* to have had an event */
	const char *interrupts[2]; /* the soft and the hard one that it is in */
};

struct host {
	VECTOR(struct cpu) cpus;
	const char *followed; /* the pids whose families were recorded; NULL for all */
	bool has_switches;
	bool has_forks;
};

struct threads {
	VECTOR(struct thread *) all;
	VECTOR(struct host) hosts;
	u64 missing_switches;
	struct map by_id;
	struct map by_inner_id; /* as programs in a pid namespace know them */
};

/* The contexts that say whose event it is. */
struct identity {
	const struct field *tid;
	const struct field *pid;
	const struct field *inner_tid;
	const struct field *inner_pid;
	const struct field *name;
	bool ownerless; /* not even the thread on its CPU */
};

/* At the first event of each class. */
void identity_find(struct analysis *analysis, struct identity *identity, const struct event *event);
struct thread *thread_identify(struct analysis *analysis, const struct identity *identity,
			       const struct event *event);

/* On the host of @event. Made if it is new. */
struct thread *thread_get(struct analysis *analysis, const struct event *event, u32 tid);
struct cpu *cpu_of(struct analysis *analysis, const struct event *event);
void thread_rename(struct analysis *analysis, struct thread *thread, struct span name);

/* Whether the trace has all its scheduling, and not only where it met a recorded thread. */
bool thread_is_followed(struct analysis *analysis, struct thread *thread);

/* The process's main thread, or failing that the thread itself. */
const struct thread *thread_leader(const struct analysis *analysis, const struct thread *thread);

/* Its process on its host, as a key. Without a pid, the thread stands for the process. */
static inline u64 thread_process(const struct thread *thread)
{
	return (u64)thread->host << 32 | (thread->pid == NO_ID ? thread->tid : thread->pid);
}

void threads_listen(struct analysis *analysis);
void threads_free(struct threads *threads);

void schedule_listen(struct analysis *analysis);
/* Gives listeners each thread's unfinished interval, up to the latest event. */
void schedule_catch_up(struct analysis *analysis);

#endif
