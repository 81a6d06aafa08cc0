/* SPDX-License-Identifier: MIT */
/*
 * The threads and processes of a trace. Each is one life on one host, and lasts as long as the
 * analysis, so its address is its identity. Its numbers are only what it is called: they are used
 * again, mean something else in each pid namespace, and change when a second thread calls exec.
 *
 *   threads.c    births, execs and deaths      identity.c   whose event it is
 *   follow.c     whose events were recorded    schedule.c   what each is doing
 *   link.c       their ids in containers
 */
#ifndef WISP_ANALYZE_MODEL_THREAD_H
#define WISP_ANALYZE_MODEL_THREAD_H

#include "analyze/model/host.h"

#define NO_ID 0xffffffffU
#define UNKNOWN_NAMESPACE NO_ID /* for inner ids that come without one */

/* Options of `wisp record` for the events that the model follows. */
#define PROCESS_RECORD \
	"-k", "sched_process_fork", "-k", "sched_process_exec", "-k", "sched_process_exit"

#define CALL_ENTRIES "syscall_entry_* compat_syscall_entry_*"
#define CALL_EXITS "syscall_exit_* compat_syscall_exit_*"

struct hit;
struct period;

enum thread_state {
	STATE_UNKNOWN, /* the trace does not show it */
	STATE_RUNNING,
	STATE_RUNNABLE,
	STATE_DISK,
	STATE_LOCK,
	STATE_SLEEP,
	STATE_COUNT,
};

/* Until a thread's process is known, it has one to itself. */
struct process {
	u32 pid;
	u32 execs;
	u32 living;    /* of the threads that the trace shows */
	u32 traced_in; /* its host's `choice` */
	u64 last_seen; /* worked out by threads_catch_up() */
	bool is_tracer;
	struct thread *leader;
	struct thread *threads;
	struct process *parent;
};

struct thread {
	u32 tid;
	u32 pid;       /* NO_ID until it is known */
	u32 inner_tid; /* as it knows itself, in this pid namespace; each is 0 until it is known */
	u32 namespace;
	bool is_inner; /* `tid` is that number too, as the kernel's is not known */
	bool exiting;
	bool dead; /* its last switch is past, or another has its number */
	const char *name;
	char comm[16]; /* the bytes that last gave it, if they were the kernel's 16 */
	struct host *host;
	struct process *process;
	struct thread *sibling; /* the next of the process's `threads` */
	u64 born;		/* 0 if its fork is not in the trace */
	u64 last_seen;		/* its latest event */

	enum thread_state state;
	u64 entered; /* the state */
	u64 since;   /* listeners have had its time up to here */
	u32 cpu;
	bool timed;    /* the scheduler's events have shown it, so its time has begun */
	bool reported; /* listeners have had some */
	bool listed;   /* among its host's `waiting` */
	bool has_left; /* a CPU, by a switch that the trace has */
	bool preempted;
	bool awaits_lock; /* of the kernel's */
	bool woken_early; /* before it had left the CPU */
	struct thread *early_waker;
	const char *early_interrupt;

	const char *call; /* its latest system call */
	u64 call_time;	  /* 0 unless the trace has that call's entry, and no hole since */
	u64 call_checked; /* when `in_call` was last known to be right */
	bool in_call;
	bool call_is_uncertain; /* at an exit: `call_time` is 0 for a hole, or for want of ids */
};

struct threads {
	VECTOR(struct thread *) all;
	struct map by_id; /* the latest life of each, by struct tid_key */
	struct hole_index *lives;
	struct hole_index *calls;
	bool lacks_ids; /* some system calls do not say whose they are */
};

/* A namespace of 0 is for the kernel's own ids. */
struct tid_key {
	u32 host;
	u32 namespace;
	u32 tid;
};

/* The latest life of that number, even if it is over; or NULL. */
struct thread *thread_find(const struct analysis *analysis, const struct host *host, u32 namespace,
			   u32 tid);
/* Ends the life that had the number, and begins another. */
struct thread *thread_begin(struct analysis *analysis, struct host *host, u32 namespace, u32 tid);
/* By the kernel's id. Begins a life unless one that is not over has it. */
struct thread *thread_get(struct analysis *analysis, struct host *host, u32 tid);
struct process *process_get(struct analysis *analysis, struct host *host, u32 namespace, u32 pid);

/* Has lookups of that number give @thread. */
void thread_register(struct analysis *analysis, struct thread *thread, u32 namespace, u32 tid);
void thread_join(struct thread *thread, struct process *process);
void thread_rename(struct analysis *analysis, struct thread *thread, struct span name);
/* For one that ended unseen, some time after its last event. */
void thread_retire(struct analysis *analysis, struct thread *thread);
/* @caller is in an exec, and has swapped ids with its process's main thread. */
void thread_become_leader(struct analysis *analysis, struct thread *caller);

/*
 * Until when it was there, if the trace has no sign of its end. Unless exits were recorded, it may
 * have ended at any time after its process's last event.
 */
u64 thread_known_until(const struct thread *thread);
void threads_catch_up(struct threads *threads);

/* That of its main thread, if the trace has it. */
const char *process_name(const struct process *process);

void threads_listen(struct analysis *analysis);

/* The contexts and fields that say whose event it is. */
struct identity {
	struct host *host;
	const struct field *tid;
	const struct field *pid;
	const struct field *inner_tid;
	const struct field *inner_pid;
	const struct field *namespace;
	const struct field *name;
	const struct field *old_tid; /* of an exec */
	u32 implied_namespace;	     /* of inner ids that come without one, if that is known */
	bool is_about_thread; /* the daemon wrote it about a thread, which need not be on its CPU */
	bool ownerless;	      /* not even the thread on its CPU */
	bool from_program;    /* so its thread has not begun to exit */
};

/* At the first event of each class. */
void identity_find(struct analysis *analysis, struct identity *identity,
		   const struct event_class *class);
struct thread *thread_identify(struct analysis *analysis, const struct identity *identity,
			       const struct event *event);
/* The thread that the kernel calls @tid, and that was running on @cpu. */
struct thread *thread_on_cpu(struct analysis *analysis, struct host *host, struct cpu *cpu,
			     u32 tid);
/* Tells what a thread of the kernel's is called in its namespace. Gives it, perhaps moved. */
struct thread *thread_set_inner_ids(struct analysis *analysis, struct thread *thread, u32 namespace,
				    u32 inner_tid, u32 inner_pid);

/* Neither the idle task's, which all CPUs share, nor unknown. */
static inline bool tid_is_real(u32 tid)
{
	return tid && tid != NO_ID;
}

/* Whether the trace has all its events, and not only where it met a recorded thread. */
static inline bool thread_is_traced(const struct thread *thread)
{
	return !thread->host->traces_subset ||
	       thread->process->traced_in == thread->host->traced_generation;
}

/* An event shows that it is. */
static inline void thread_mark_traced(struct thread *thread)
{
	if (tid_is_real(thread->tid))
		thread->process->traced_in = thread->host->traced_generation;
}

void traced_from_schema(struct analysis *analysis, struct host *host, const struct schema *schema);
void traced_from_tracker(struct analysis *analysis, struct host *host, const struct period *period);
void traced_add_descendants(void *analysis, const struct hit *hit);

#endif
