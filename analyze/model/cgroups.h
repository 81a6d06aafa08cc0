/* SPDX-License-Identifier: MIT */
/*
 * Which cgroup each thread is in, for a trace that has the `cgroup` context. The state dump, forks
 * and moves say so for a thread that is not running, and each event's context for one that is.
 */
#ifndef WISP_ANALYZE_MODEL_CGROUPS_H
#define WISP_ANALYZE_MODEL_CGROUPS_H

#include "analyze/model/thread.h"

/* For `wisp record`: the events of groups and of processes that come or move meanwhile. */
#define CGROUP_PATHS "cgroup_mkdir"
#define CGROUP_TRACEPOINTS CGROUP_PATHS ",cgroup_attach_task,sched_process_fork,sched_process_exec"

/* The analysis owns it. Groups that have the same path, on any host or at any time, are one. */
struct control_group {
	const char *name; /* its path, or its id until the trace gives that */
	bool has_path;
};

struct cgroups {
	struct map by_id, by_path; /* of pointers */
};

struct control_group *cgroup_by_id(struct analysis *analysis, const struct host *host, u64 id);
struct control_group *cgroup_by_path(struct analysis *analysis, const char *path);

/* Private to the model. */
void cgroups_listen(struct analysis *analysis);
void cgroups_from_schema(struct analysis *analysis, struct host *host, const struct schema *schema);
/* An event's context has shown the thread in a group that it was not known to be in. */
void thread_note_cgroup(struct analysis *analysis, struct thread *thread, u64 id);

#endif
