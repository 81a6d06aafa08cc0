/* SPDX-License-Identifier: MIT */
/* What tasks.c, which keeps the table, offers sideband.c, which changes it. Hold its lock. */
#ifndef WISP_CONSUMERD_CAPTURE_TASK_VERSIONS_H
#define WISP_CONSUMERD_CAPTURE_TASK_VERSIONS_H

#include "consumerd/capture/tasks.h"

/* The newest version. For an unknown task, one is made from /proc, starting at time 0. */
struct task *task_newest(struct tasks *tasks, u32 tid);
/* Ends the newest version at @time, and returns a copy that starts then. */
struct task *task_revise(struct tasks *tasks, u32 tid, u64 time);
/* Likewise, but the version is blank, for a new task. */
struct task *task_replace(struct tasks *tasks, u32 tid, u64 time);

bool task_is_reaped(const struct task *task); /* asks the kernel */
void task_set_space(struct task *task, struct address_space *space);
/* Completes its address space from /proc, if that is still needed. */
void task_read_space(struct task *task);
void task_read_owner(struct task *task);
bool task_read_name(struct task *task, u64 now);

#define tasks_notify(tasks, function, ...)                                \
	do {                                                              \
		struct task_observer *each_;                              \
		cds_list_for_each_entry(each_, &(tasks)->observers, link) \
			if (each_->function)                              \
				each_->function(each_, __VA_ARGS__);      \
	} while (0)

#endif
