/* SPDX-License-Identifier: MIT */
/*
 * What the module would read from `current`, pieced together from perf's records of forks and
 * renames, and from /proc. Ids are the daemon's namespace's, unless they are called global.
 */
#ifndef WISP_CONSUMERD_SOURCE_KERNEL_PERF_TASKS_H
#define WISP_CONSUMERD_SOURCE_KERNEL_PERF_TASKS_H

#include "core/recipe.h"

#define TASK_SLOTS 65536
#define TID_WORDS (WISP_TIDS_MAX / 64)

struct task {
	u32 tid;
	u32 global_tid; /* 0 until it has had an event */
	u32 ppid;
	bool lacks_code;	       /* it has begun a program, and mapped none of it yet */
	bool detached;		       /* the kernel has ended the events that it inherited */
	bool exited;		       /* a leader, whose id another thread's exec may yet take */
	u32 last_child;		       /* the process of its latest fork */
	u16 exec_slot, sigreturn_slot; /* of such a call in progress, or 0; see renumbered.h */
	char name[WISP_COMM_SIZE];
	u32 named_at;	/* the count of overflows when the name was last known to be right */
	u32 checked_at; /* and when /proc was last asked for it */
};

/* Zeroed is empty, and neither follows nor tracks. */
struct tasks {
	struct task slots[TASK_SLOTS]; /* a cache, by the low bits of the id */
	bool following;
	bool tracking;
	bool namespaced;
	u32 launcher;	   /* followed, but yet to exec; or 0 */
	u32 root;	   /* the first process that was followed */
	bool missed_forks; /* perhaps, since the last scan */
	bool adopted;	   /* a thread whose fork was not seen, since the last gap for those */
	u32 overflows;	   /* of perf's rings; each may have hidden forks and changes of name */
	u32 detached;	   /* how many such threads are left */
	u64 scanned_at;
	u64 births; /* of followed tasks */
	unsigned long followed[TID_WORDS];
	unsigned long followed_globally[TID_WORDS];
	unsigned long tracked_globally[TID_WORDS]; /* as the tracker last judged each */
};

struct task *tasks_find(struct tasks *tasks, u32 tid);
void tasks_fork(struct tasks *tasks, u32 parent_pid, u32 parent_tid, u32 pid, u32 tid);
void tasks_rename(struct tasks *tasks, u32 tid, const char *name);
void tasks_note_overflow(struct tasks *tasks);
/* Brings the name up to date after an overflow. Returns false if it is too late for that. */
bool tasks_check_name(const struct tasks *tasks, struct task *task);

/* Marks every thread of a process. */
int tasks_follow(struct tasks *tasks, u32 pid);
void tasks_follow_thread(struct tasks *tasks, u32 tid);
/* The same, for one whose fork should have done it. */
void tasks_adopt(struct tasks *tasks, u32 tid);
/* Adopts the root's descendants as /proc has them. */
void tasks_rescan(struct tasks *tasks);
/* The first followed thread after @tid, or 0. It may have ended. */
u32 tasks_next_followed(const struct tasks *tasks, u32 tid);

static inline bool tid_in(const unsigned long *set, u32 tid)
{
	return tid < WISP_TIDS_MAX && set[tid / 64] >> tid % 64 & 1;
}

static inline void tid_put(unsigned long *set, u32 tid, bool in)
{
	if (tid < WISP_TIDS_MAX && tid_in(set, tid) != in)
		set[tid / 64] ^= 1UL << tid % 64;
}

#endif
