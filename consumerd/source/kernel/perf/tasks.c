// SPDX-License-Identifier: MIT
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/memory.h"
#include "common/proc/maps.h"
#include "common/proc/stat.h"
#include "consumerd/source/kernel/perf/tasks.h"

struct task *tasks_find(struct tasks *tasks, u32 tid)
{
	struct task *task = &tasks->slots[tid % TASK_SLOTS];
	struct proc_stat thread = { .name = "(unknown)" };

	if (likely(task->tid == tid && task->name[0]))
		return task;
	proc_stat_read(tid, &thread);
	*task = (struct task){ .tid = tid, .ppid = thread.ppid };
	memcpy(task->name, thread.name, sizeof(task->name) - 1);
	return task;
}

void tasks_fork(struct tasks *tasks, u32 parent_pid, u32 parent_tid, u32 pid, u32 tid)
{
	struct task *parent = tasks_find(tasks, parent_tid);
	struct task child = { .tid = tid, .ppid = pid == parent_pid ? parent->ppid : parent_pid };
	bool followed = tid_in(tasks->followed, parent_tid);

	tasks->births += followed;
	tasks->detached += parent->detached;
	parent->last_child = pid;
	child.detached = parent->detached;
	memcpy(child.name, parent->name, sizeof(child.name));
	child.named_at = parent->named_at;
	child.checked_at = parent->named_at;
	tasks->slots[tid % TASK_SLOTS] = child;
	tid_put(tasks->followed, tid, followed);
	if (!tasks->namespaced)
		tid_put(tasks->followed_globally, tid, followed);
}

void tasks_rename(struct tasks *tasks, u32 tid, const char *name)
{
	struct task *task = tasks_find(tasks, tid);

	strncpy(task->name, name, sizeof(task->name) - 1);
	task->named_at = task->checked_at = tasks->overflows;
}

void tasks_note_overflow(struct tasks *tasks)
{
	tasks->overflows++;
	tasks->missed_forks = true;
}

bool tasks_check_name(const struct tasks *tasks, struct task *task)
{
	struct proc_stat thread;

	if (unlikely(task->checked_at != tasks->overflows) && proc_stat_read(task->tid, &thread)) {
		memcpy(task->name, thread.name, sizeof(task->name) - 1);
		task->named_at = tasks->overflows;
	}
	task->checked_at = tasks->overflows;
	return task->named_at == tasks->overflows;
}

void tasks_follow_thread(struct tasks *tasks, u32 tid)
{
	tid_put(tasks->followed, tid, true);
	if (!tasks->namespaced)
		tid_put(tasks->followed_globally, tid, true);
}

void tasks_adopt(struct tasks *tasks, u32 tid)
{
	tasks->adopted |= !tid_in(tasks->followed, tid);
	tasks_follow_thread(tasks, tid);
}

int tasks_follow(struct tasks *tasks, u32 pid)
{
	autofree char *path = string_printf("/proc/%u/task", pid);
	autoclosedir DIR *threads = folder_open(AT_FDCWD, path);

	if (!threads)
		return fail(-ESRCH, "there is no process '%u' to follow", pid);
	tasks->following = true;
	tasks->root = tasks->root ?: pid;
	for (const char *name; (name = folder_next(threads));)
		tasks_follow_thread(tasks, tasks_find(tasks, atoi(name))->tid);
	return 0;
}

void tasks_rescan(struct tasks *tasks)
{
	autofree pid_list family = {}, threads = {};

	process_family(tasks->root, &family);
	vector_for_each(pid, &family)
		if (*pid != getpid())
			process_threads(*pid, &threads);
	vector_for_each(tid, &threads)
		tasks_adopt(tasks, *tid);
}

u32 tasks_next_followed(const struct tasks *tasks, u32 tid)
{
	while (++tid < WISP_TIDS_MAX) {
		if (!tasks->followed[tid / 64])
			tid |= 63;
		else if (tid_in(tasks->followed, tid))
			return tid;
	}
	return 0;
}
