/* SPDX-License-Identifier: MIT */
/*
 * The threads and processes of a trace. Each struct is one lifetime on one host and lasts as long
 * as the analysis, so its address identifies it. Its ids do not: they are reused, differ in each
 * pid namespace, and change when a thread other than the leader calls exec.
 *
 * threads.c handles forks, execs and exits. identity.c finds each event's thread, pid_namespace.c
 * its ids in containers, traced.c whether it was traced, and schedule.c its state.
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

struct control_group;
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

/* A thread whose process is not known yet has a process to itself. */
struct process {
	u32 pid;
	u32 execs;
	u32 living;    /* how many of its known threads have not exited */
	u32 traced_in; /* it is traced if this equals its host's `traced_generation` */
	u64 last_seen; /* worked out by threads_catch_up() */
	bool is_tracer;
	struct thread *leader;
	struct thread *threads;
	struct process *parent;
};

struct thread {
	u32 tid;
	u32 pid;       /* NO_ID until it is known */
	u32 inner_tid; /* its id in its pid namespace, `namespace`; both are 0 until known */
	u32 namespace;
	bool is_inner; /* the global id is not known, so `tid` is the inner one */
	bool exiting;
	bool dead; /* it has left its CPU for good, or its id was reused */
	const char *name;
	char comm[16]; /* the raw field that `name` came from, to skip repeats */
	struct host *host;
	struct process *process;
	struct thread *sibling; /* the next of the process's `threads` */
	u64 born;		/* 0 if its fork is not in the trace */
	u64 last_seen;		/* the time of its latest event */
	u64 cgroup_id;		/* 0 until it is known; see cgroups.h */
	const struct control_group *cgroup;

	enum thread_state state;
	u64 entered; /* when it entered `state` */
	u64 since;   /* its intervals have been passed on up to this time */
	u32 cpu;
	bool timed;    /* a scheduler event has shown it, so it has intervals */
	bool reported; /* an interval has been passed on */
	bool listed;   /* it is in its host's `waiting` */
	bool has_left; /* the trace has a switch away from it */
	bool preempted;
	bool awaits_lock; /* it is waiting for a kernel lock */
	bool woken_early; /* it was woken before it had left the CPU */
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
	struct map by_id; /* the latest thread with each id, by struct tid_key */
	struct hole_index *lives;
	struct hole_index *calls;
	bool lacks_ids; /* some system calls do not say whose they are */
};

/* Namespace 0 stands for global ids. */
struct tid_key {
	u32 host;
	u32 namespace;
	u32 tid;
};

/* The latest thread with that id, even if it is dead; or NULL. */
struct thread *thread_find(const struct analysis *analysis, const struct host *host, u32 namespace,
			   u32 tid);
/* Retires any thread with that id, and creates a new one. */
struct thread *thread_begin(struct analysis *analysis, struct host *host, u32 namespace, u32 tid);
/* Finds the live thread with that global id, or creates one. */
struct thread *thread_get(struct analysis *analysis, struct host *host, u32 tid);
struct process *process_get(struct analysis *analysis, struct host *host, u32 namespace, u32 pid);

/* Makes thread_find() return @thread for that id. */
void thread_register(struct analysis *analysis, struct thread *thread, u32 namespace, u32 tid);
void thread_join(struct thread *thread, struct process *process);
void thread_rename(struct analysis *analysis, struct thread *thread, struct span name);
/* Marks a thread as dead, although the trace may not show when it ended. */
void thread_retire(struct analysis *analysis, struct thread *thread);
/* @caller is in an exec, and swaps ids with its thread group's leader. */
void thread_become_leader(struct analysis *analysis, struct thread *caller);

/*
 * Until when a thread without an exit event is known to have existed. If exits were not recorded,
 * it may have ended at any time after its process's last event.
 */
u64 thread_known_until(const struct thread *thread);
void threads_catch_up(struct threads *threads);

/* The name of its main thread if known, or else of another thread. */
const char *process_name(const struct process *process);

void threads_listen(struct analysis *analysis);

/* The contexts and fields of an event class that identify the thread. */
struct identity {
	struct host *host;
	const struct field *tid;
	const struct field *pid;
	const struct field *inner_tid;
	const struct field *inner_pid;
	const struct field *namespace;
	const struct field *name;
	const struct field *cgroup;
	const struct field *old_tid; /* of an exec */
	u32 implied_namespace;	     /* of inner ids that come without one, if that is known */
	bool is_about_thread;	     /* the daemon wrote it; the thread need not be on its CPU */
	bool ownerless;		     /* it belongs to no thread, not even the running one */
	bool from_program;	     /* user code caused it, so its thread is not exiting */
};

/* Call at the first event of each class. */
void identity_find(struct analysis *analysis, struct identity *identity,
		   const struct event_class *class);
struct thread *thread_identify(struct analysis *analysis, const struct identity *identity,
			       const struct event *event);
/* The thread with the global id @tid, which is known to be running on @cpu. */
struct thread *thread_on_cpu(struct analysis *analysis, struct host *host, struct cpu *cpu,
			     u32 tid);
/* Sets a thread's ids in its namespace. Returns the thread, or the one it was merged into. */
struct thread *thread_set_inner_ids(struct analysis *analysis, struct thread *thread, u32 namespace,
				    u32 inner_tid, u32 inner_pid);

/* False for the idle task's id, which all CPUs share, and for an unknown id. */
static inline bool tid_is_real(u32 tid)
{
	return tid && tid != NO_ID;
}

/* Whether all its events were recorded, not only those that involve a traced thread. */
static inline bool thread_is_traced(const struct thread *thread)
{
	return !thread->host->traces_subset ||
	       thread->process->traced_in == thread->host->traced_generation;
}

/* Call when an event proves that the thread is traced. */
static inline void thread_mark_traced(struct thread *thread)
{
	if (tid_is_real(thread->tid))
		thread->process->traced_in = thread->host->traced_generation;
}

void traced_from_schema(struct analysis *analysis, struct host *host, const struct schema *schema);
void traced_from_tracker(struct analysis *analysis, struct host *host, const struct period *period);
void traced_add_descendants(void *analysis, const struct hit *hit);

#endif
