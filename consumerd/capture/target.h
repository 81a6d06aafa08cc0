/* SPDX-License-Identifier: MIT */
/*
 * A session's target: the processes that it records, or else the whole host. It owns what the
 * session's sources share in order to watch them: the task table, the perf reader, the unwinder and
 * the kernel's symbols. The session owns the target. All functions are for the control thread.
 */
#ifndef WISP_CONSUMERD_CAPTURE_TARGET_H
#define WISP_CONSUMERD_CAPTURE_TARGET_H

#include "common/model/session.h"
#include "common/proc/cgroup_folder.h"
#include "consumerd/capture/evlist.h"
#include "consumerd/capture/hotplug.h"
#include "consumerd/capture/kernel_symbols.h"
#include "consumerd/capture/moves.h"

struct channel;

struct target {
	EMBED(target_spec, spec);    /* it borrows the paths */
	struct cgroup_folder folder; /* of its cgroup, if it is one */
	struct session *session;
	struct kernel_symbols kernel_symbols;

	/* These are there while it has watchers. */
	u32 watchers;
	struct tasks tasks;
	struct perf_reader reader;
	struct evlist sideband;
	struct evsel sideband_event;
	struct cgroup_moves moves;
	struct cds_list_head evlists;
	struct hotplug_listener hotplug;
	u64 scanned_at;

	/* And this, while some of them record stacks. */
	struct stacks *stacks;
	u32 stack_users;
};

struct target *target_new(struct session *session);
int target_find(struct target *target);	 /* call it before the session has a channel */
void target_free(struct target *target); /* it has no watchers left */

/* Appends the processes that it has now. The daemon is never one of them. */
void target_processes(const struct target *target, pid_list *processes);

/* Whether perf knows tasks by their groups in cgroup v2. If not, this sets the error line. */
bool target_perf_has_cgroups(void);

/* What one source needs of its target. Zeroed holds nothing. */
struct target_watch {
	bool stacks;	  /* it unwinds them, with `target->stacks` */
	bool low_latency; /* it looks at files and /proc, so its records should not wait long */
	struct target *target;
};

/*
 * Starts the task table and the perf reader, unless another source has. @what names the events in
 * an error. Call these two outside READER_GUARD.
 */
int target_watch(struct target_watch *watch, struct channel *channel, const char *what);
void target_unwatch(struct target_watch *watch);

/* Under READER_GUARD: tasks_scan(), at the time that the sideband has reached. */
void target_scan(struct target *target, bool waiting);
/* Under READER_GUARD: has the task table know every thread of the host from now on. */
void target_scan_host(struct target *target);

/* Puts into the sources' buffers all that the kernel has given so far, with its gaps. */
void target_flush(struct target *target);
/* Names every function and mapping again when it is next in a stack. */
void target_restate(struct target *target);

/* Whether it is a process that was running before the session. */
static inline bool target_is_attached(const struct target *target)
{
	return target->pid && !target->launched;
}

#endif
