// SPDX-License-Identifier: MIT
/* Applies perf's sideband records to the task table (tasks.h). */
#include "common/base/guard.h"
#include "consumerd/capture/task_versions.h"

#define MAPS_KEPT_MAX 1024

/* PERF_RECORD_FORK and PERF_RECORD_EXIT. */
struct task_record {
	u32 pid, parent_pid, tid, parent_tid;
};

struct mmap2_record {
	u32 pid, tid;
	u64 start, size, offset;
	u32 major, minor;
	u64 inode, inode_generation;
	u32 protection, flags;
};

void tasks_ask_sideband(struct perf_event_attr *attributes)
{
	attributes->task = attributes->comm = attributes->comm_exec = 1;
	attributes->mmap = attributes->mmap2 = 1;
}

static void inherit_process(struct tasks *tasks, struct task *child, struct task *parent)
{
	if (tasks->wants_mappings) {
		task_read_space(parent);
		task_set_space(child, address_space_new(parent->space, true));
	}
	if (tasks->wants_owners)
		task_read_owner(parent);
	child->uid = parent->uid;
	child->gid = parent->gid;
	child->has_library = parent->has_library;
	child->reported = parent->reported;
	child->is_inside = parent->is_inside;
	child->exec_time = parent->exec_time;
}

static void take_fork(struct tasks *tasks, struct task_record ids, u64 time)
{
	struct task *forker, *child;

	if (!ids.tid || ids.tid == ids.parent_tid) /* it is outside the daemon's namespace */
		return;
	forker = task_revise(tasks, ids.parent_tid, time);
	forker->pid = ids.parent_pid;
	forker->last_child = ids.pid;
	child = task_replace(tasks, ids.tid, time);
	child->pid = ids.pid;
	child->ppid = ids.pid == ids.parent_pid ? forker->ppid : ids.parent_pid;
	child->followed = forker->followed;
	child->detached = forker->detached;
	child->named_at = forker->named_at;
	memcpy(child->name, forker->name, TASK_NAME_SIZE);
	if (child->followed && ids.pid == ids.tid)
		inherit_process(tasks, child, task_newest(tasks, ids.parent_pid));
	tasks->births += child->followed;
	WRITE_ONCE(tasks->detached, tasks->detached + child->detached);
	tasks_notify(tasks, changed, child);
}

/*
 * At the exec of a program that gains privileges, the kernel closes the events that the thread has
 * inherited. It reports that as an exit, which comes before the program has any code mapped.
 */
static bool is_detachment(const struct tasks *tasks, const struct task *task)
{
	return task->in_exec && task->exec_time > tasks->lost_until;
}

static void end_task(struct tasks *tasks, struct task *task, bool exited)
{
	bool was_detached = task->detached;

	task->exited = exited;
	task->detached = !task->exited && task->followed;
	WRITE_ONCE(tasks->detached, tasks->detached + task->detached - was_detached);
	if (task->detached != was_detached)
		tasks_notify(tasks, detached, task);
	if (!task->exited)
		return;
	tasks_notify(tasks, program_ended, task);
	tasks_notify(tasks, changed, task);
}

static void take_exit(struct tasks *tasks, struct task_record ids, u64 time)
{
	struct task *task = task_revise(tasks, ids.tid, time);

	task->pid = ids.pid;
	end_task(tasks, task, !is_detachment(tasks, task));
}

/* A task ends once the sideband has all its forks, so that its children are detached too. */
void tasks_poll_detached(struct tasks *tasks, u64 complete_until, u64 now)
{
	GUARD(&tasks->lock);

	if (!tasks->detached)
		return;
	map_for_each(struct task *, newest, &tasks->by_tid) {
		struct task *task = *newest;

		if (task->detached && !task->gone_at && task_is_reaped(task))
			task->gone_at = now;
		else if (task->detached && task->gone_at && task->gone_at <= complete_until)
			end_task(tasks, task_revise(tasks, task->tid, complete_until), true);
	}
}

static void take_exec(struct tasks *tasks, struct task *task)
{
	tasks_notify(tasks, program_ended, task);
	task_set_space(task, address_space_new(NULL, true));
	task->exec_time = task->since;
	task->in_exec = task->is_inside = true;
	task->replaced_leader = task->exited;
	task->unread = task->waiting = task->exited = task->has_library = task->reported = false;
	task->gone_at = 0;
}

/* A program there may well have the library, and yet be out of the daemon's reach. */
static bool goes_by_reports(const struct tasks *tasks)
{
	return tasks->target->launched || tasks->target->cgroup;
}

static void take_name(struct tasks *tasks, struct cursor body, bool exec, u64 time)
{
	u32 pid = cursor_get(&body, u32), tid = cursor_get(&body, u32);
	const char *name = cursor_string(&body);
	bool known = map_look(&tasks->by_tid, tid);
	struct task *task = task_revise(tasks, tid, time);
	bool unchanged = known && string_is(name, task->name);

	if (!known) /* /proc had the new name already */
		strncpy(task->older->name, "(unknown)", TASK_NAME_SIZE);
	if (exec)
		take_exec(tasks, task);
	strncpy(task->name, name, TASK_NAME_SIZE - 1);
	task->pid = pid;
	task->named_at = time;
	task->name_in_doubt = false;
	/* libwisp reports that it records by taking the same name again. */
	if (unchanged && !exec) {
		task = pid == tid ? task : task_revise(tasks, pid, time);
		task->reported = true;
		task->has_library |= goes_by_reports(tasks);
	}
}

/* A copy also sheds the mappings that later ones have covered. */
static bool copies_on_conflict(const struct tasks *tasks, const struct address_space *space)
{
	return tasks->wants_mappings || space->maps.count > MAPS_KEPT_MAX;
}

static void take_mapping(struct tasks *tasks, struct cursor body, u64 time)
{
	struct mmap2_record record = cursor_get(&body, struct mmap2_record);
	struct code_map map = { record.start, record.start + record.size, record.offset,
				record.inode, cursor_string(&body) };
	struct task *task = task_newest(tasks, record.pid);
	bool is_library = !goes_by_reports(tasks) && strstr(map.path, "/libwisp.so");

	task->in_exec = false;
	if (!record.inode && *map.path == '/')
		map.path = ""; /* as /proc has it */
	if (!task->space)
		task_set_space(task, address_space_new(NULL, false));
	/* No earlier sample has an address in what was free, so that needs no new version. */
	if (is_library || (copies_on_conflict(tasks, task->space) &&
			   address_space_conflicts(task->space, &map))) {
		task = task_revise(tasks, record.pid, time);
		task_set_space(task, address_space_new(task->space, task->space->complete));
		task->has_library |= is_library;
	}
	address_space_add(task->space, &map);
	if (task->followed && record.inode)
		tasks_notify(tasks, mapped, record.pid, &map, time);
}

void tasks_take(struct tasks *tasks, const struct perf_event_header *record)
{
	struct cursor body = perf_record_body(record);
	u64 time = perf_record_time(record);
	GUARD(&tasks->lock);

	switch (record->type) {
	case PERF_RECORD_FORK:
		return take_fork(tasks, cursor_get(&body, struct task_record), time);
	case PERF_RECORD_EXIT:
		return take_exit(tasks, cursor_get(&body, struct task_record), time);
	case PERF_RECORD_COMM:
		return take_name(tasks, body, record->misc & PERF_RECORD_MISC_COMM_EXEC, time);
	case PERF_RECORD_MMAP2:
		return take_mapping(tasks, body, time);
	}
}

/* Whatever was known of them is from before they left, if it was of these tasks at all. */
static void read_newcomer(struct tasks *tasks, u32 pid, const char *name, u64 time)
{
	struct address_space *space = address_space_new(NULL, false);
	struct task *process = task_replace(tasks, pid, time);
	autofree pid_list threads = {};

	process_threads(pid, &threads);
	vector_for_each(tid, &threads) {
		struct task *thread =
			*tid == (pid_t)pid ? process : task_replace(tasks, *tid, time);

		thread->pid = pid;
		thread->followed = true;
		task_read_name(thread, time);
	}
	strncpy(process->name, name, TASK_NAME_SIZE - 1); /* /proc may have a later program's */
	process->named_at = time;
	process->pid = pid;
	process->followed = process->is_inside = true;
	process->has_library = tasks_library_serves(tasks->target, pid);
	if (address_space_read(space, pid) || !space->maps.count) {
		address_space_free(space);
		process->unread = true;
		return;
	}
	task_set_space(process, space);
	vector_for_each(map, &space->maps)
		if ((*map)->inode)
			tasks_notify(tasks, mapped, pid, *map, time);
}

void tasks_take_move(struct tasks *tasks, u32 pid, const char *name, bool inside, u64 time)
{
	GUARD(&tasks->lock);
	struct task **known = map_look(&tasks->by_tid, pid);
	bool is_thread = known && !(*known)->exited && (*known)->pid && (*known)->pid != pid;

	if (is_thread || inside == (known && (*known)->is_inside && !(*known)->exited))
		return;
	if (inside)
		read_newcomer(tasks, pid, name, time);
	else
		task_revise(tasks, pid, time)->is_inside = false;
	tasks_notify(tasks, moved, task_newest(tasks, pid));
}

void tasks_take_loss(struct tasks *tasks, u64 begin, u64 end)
{
	GUARD(&tasks->lock);

	tasks->lost_since = min(tasks->lost_since, begin);
	tasks->lost_until = max(tasks->lost_until, end);
	tasks->scan_due = min(tasks->scan_due ?: PERF_NEVER, max(begin, 1));
}
