/* SPDX-License-Identifier: MIT */
/*
 * The task table: what is known of the host's threads, from perf's sideband records (forks, exits,
 * renames and mappings) and, for what came before those, from /proc. A session's target owns one.
 *
 * Several threads read samples, each at its own pace, and the sideband is always ahead of them all.
 * So the table answers for a given time. A sideband record ends a task's present version and starts
 * the next; a version is freed once every reader has passed its end:
 *
 *   tid 42   fork              exec                exit
 *             |---- "sh" -------|----- "make" ------|---- exited ---->
 *                       ^ one reader        ^ another       ^ the sideband
 *
 * Times are perf's. Ids are those of the daemon's pid namespace. Every function takes the table's
 * lock, except that tasks_at() mostly finds its answer in the caller's own cache.
 */
#ifndef WISP_CONSUMERD_CAPTURE_TASKS_H
#define WISP_CONSUMERD_CAPTURE_TASKS_H

#include <pthread.h>
#include <urcu/list.h>

#include "common/base/map.h"
#include "common/model/target.h"
#include "common/proc/process.h"
#include "consumerd/capture/address_space.h"
#include "consumerd/capture/perf_ring.h"

#define TASK_NAME_SIZE 16
#define TASK_CACHE_SIZE 256

/* One version of a thread. The leader's also describes the process. */
struct task {
	u64 since, until;
	u32 tid;
	u32 pid; /* 0 if unknown */
	u32 ppid;
	u32 last_child; /* the process of its latest fork */
	u32 uid, gid;	/* as tasks_find_owner() last found them, or -1 */
	char name[TASK_NAME_SIZE];
	u64 named_at;  /* the name was right at this time */
	u64 exec_time; /* of its own exec or its parent's, if one was seen; or 0 */
	u64 space_id;  /* that of `space`, or 0 */

	bool followed; /* it is the target or descends from it, or the target is no process */
	bool waiting;  /* it is wisp's child, which has yet to exec the command */
	bool exited;   /* a leader may be replaced yet, by another thread's exec */
	bool in_exec;  /* its new program has no code mapped yet */
	bool replaced_leader; /* its last exec replaced the leader */
	bool detached;	      /* the kernel has closed the perf events that it inherited */
	bool name_in_doubt;   /* a rename may have been lost, and /proc could not tell */
	bool has_library;     /* libwisp is there, and records its probes */
	bool is_inside;	      /* the process is known to be in the target's cgroup */
	bool unread;   /* it was moved in, and its program was gone before /proc could be read */
	bool reported; /* libwisp has announced itself since the last exec */

	/* Only under the table's lock. */
	struct address_space *space; /* or NULL; neighbouring versions may share it */
	struct task *older;
	u64 gone_at; /* when it was found to be reaped, or 0 */
};

/* Each function is optional, and is called under the table's lock, by any thread. */
struct task_observer {
	/* An id has come to mean a new task, or its task has exited or become followed. */
	void (*changed)(struct task_observer *observer, const struct task *task);
	/* A followed process has mapped a file's code. */
	void (*mapped)(struct task_observer *observer, u32 pid, const struct code_map *map,
		       u64 time);
	/* A process is done with its program, by an exit or an exec. */
	void (*program_ended)(struct task_observer *observer, const struct task *task);
	/* A process has entered the target's cgroup, or left it. */
	void (*moved)(struct task_observer *observer, const struct task *process);
	/* A task has become `detached`, or one that was has exited. */
	void (*detached)(struct task_observer *observer, const struct task *task);
	/*
	 * Sideband records were lost, and a scan of /proc has made up for them. With
	 * @missed_fork, a task that should have been followed from its fork was not.
	 */
	void (*lost)(struct task_observer *observer, u64 begin, u64 end, bool missed_fork);
	struct cds_list_head link;
};

struct tasks {
	const struct target_spec *target;
	bool wants_owners;   /* look up the parent's user and group at each fork */
	bool wants_mappings; /* keep past address spaces, for tasks_find_mapping() */
	bool wants_host;     /* a scan enters every thread of the host, not only the target's */

	pthread_mutex_t lock;
	struct map by_tid; /* of pointers to the newest versions */
	struct cds_list_head observers;
	size_t versions, next_sweep;
	u64 births;	  /* of followed tasks */
	u32 detached;	  /* how many such tasks are alive */
	u64 lost_since;	  /* the start of the first loss of sideband records */
	u64 lost_until;	  /* the end of the last, or 0 */
	u64 scan_due;	  /* the start of a loss that no scan has made up for, or 0 */
	bool missed_fork; /* a followed task has turned up without one, since that scan */
};

/* One reading thread's copies of the versions that it has used lately. */
struct task_cache {
	struct tasks *tasks;
	u64 complete_until; /* the table has all sideband records up to this time */
	struct task copies[TASK_CACHE_SIZE];
};

void tasks_init(struct tasks *tasks, const struct target_spec *target);
void tasks_free(struct tasks *tasks);

/* Whether libwisp is in that process now, and can tell that it belongs to @target. */
bool tasks_library_serves(const struct target_spec *target, pid_t pid);

/* Calls `changed` at once for every task. */
void tasks_observe(struct tasks *tasks, struct task_observer *observer);
void tasks_unobserve(struct tasks *tasks, struct task_observer *observer);

/* Makes an event report what tasks_take() needs. */
void tasks_ask_sideband(struct perf_event_attr *attributes);
/* Takes sideband records, in time order. */
void tasks_take(struct tasks *tasks, const struct perf_event_header *record);
/* A process has been moved to a cgroup that is @inside the target's, or is not. */
void tasks_take_move(struct tasks *tasks, u32 pid, const char *name, bool inside, u64 time);
void tasks_take_loss(struct tasks *tasks, u64 begin, u64 end);
/*
 * Reads the threads and mappings of @processes, the target's, from /proc, since they may be gone
 * when a sample needs them. New versions start at @complete_until, the time that the sideband has
 * reached. With @waiting, the target is marked so. Observers then hear of any loss.
 */
void tasks_scan(struct tasks *tasks, pid_list *processes, u64 complete_until, u64 now,
		bool waiting);
/* Finds the exits of detached tasks, for a sideband that is inherited too or has lost records. */
void tasks_poll_detached(struct tasks *tasks, u64 complete_until, u64 now);
/* Frees what no time after @horizon needs, if there is much. */
void tasks_sweep(struct tasks *tasks, u64 horizon, u64 now);

/* Fills the cache for tasks_at(). */
const struct task *tasks_load(struct task_cache *cache, u32 tid, u64 time);

/* A copy, which is good until the next call with that cache. An unknown task is entered. */
static inline const struct task *tasks_at(struct task_cache *cache, u32 tid, u64 time)
{
	const struct task *task = &cache->copies[tid % TASK_CACHE_SIZE];

	if (likely(task->tid == tid && task->since <= time && time < task->until))
		return task;
	return tasks_load(cache, tid, time);
}

/* A sample has shown @tid's process and, with @followed, that it descends from the target. */
void tasks_learn(struct task_cache *cache, u32 tid, u32 pid, u64 time, bool followed);
/* Gives a process's user and group: from /proc, or as last found if it has gone. */
void tasks_find_owner(struct tasks *tasks, u32 pid, u64 time, u32 *uid, u32 *gid);
/* Returns the id of the address space, or 0 if nothing is mapped there. Free the map's path. */
u64 tasks_find_mapping(struct tasks *tasks, u32 pid, u64 time, u64 address, struct code_map *map);

/* Appends the followed threads that are alive. */
void tasks_list_followed(struct tasks *tasks, pid_list *threads);
/* Calls `program_ended` for every process that has run its program since before @time. */
void tasks_end_programs(struct tasks *tasks, struct task_observer *observer, u64 time);

#endif
