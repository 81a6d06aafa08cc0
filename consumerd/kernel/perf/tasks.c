// SPDX-License-Identifier: MIT
#include <sys/stat.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/memory.h"
#include "consumerd/kernel/perf/tasks.h"
#include "consumerd/kernel/proc.h"

#define FIRST_PID_NAMESPACE 0xeffffffcU /* its inode, on every kernel */

struct task *tasks_find(struct tasks *tasks, u32 tid)
{
	struct task *task = &tasks->slots[tid % TASK_SLOTS];
	struct proc_thread thread = { .name = "(unknown)" };

	if (likely(task->tid == tid && task->name[0]))
		return task;
	proc_read_thread(tid, &thread);
	*task = (struct task){ .tid = tid, .ppid = thread.ppid };
	memcpy(task->name, thread.name, sizeof(task->name));
	return task;
}

void tasks_fork(struct tasks *tasks, u32 parent_pid, u32 parent_tid, u32 pid, u32 tid)
{
	struct task *parent = tasks_find(tasks, parent_tid);
	struct task child = { .tid = tid, .ppid = pid == parent_pid ? parent->ppid : parent_pid };
	bool followed = tid_in(tasks->followed, parent_tid);

	parent->last_child = pid;
	memcpy(child.name, parent->name, sizeof(child.name));
	tasks->slots[tid % TASK_SLOTS] = child;
	tid_put(tasks->followed, tid, followed);
	if (!tasks->namespaced)
		tid_put(tasks->followed_globally, tid, followed);
}

int tasks_follow(struct tasks *tasks, u32 pid)
{
	autofree char *path = string_printf("/proc/%u/task", pid);
	autoclosedir DIR *threads = folder_open(AT_FDCWD, path);
	struct stat space;

	if (!threads)
		return fail(-ESRCH, "there is no process '%u' to follow", pid);
	tasks->following = true;
	tasks->namespaced =
		!stat("/proc/self/ns/pid", &space) && space.st_ino != FIRST_PID_NAMESPACE;
	for (const char *name; (name = folder_next(threads));) {
		u32 tid = tasks_find(tasks, atoi(name))->tid;

		tid_put(tasks->followed, tid, true);
		tid_put(tasks->followed_globally, tid, !tasks->namespaced);
	}
	return 0;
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
