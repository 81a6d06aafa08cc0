// SPDX-License-Identifier: MIT
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/guard.h"
#include "common/proc/namespace.h"
#include "common/proc/presence.h"
#include "common/proc/stat.h"
#include "consumerd/capture/task_versions.h"

#define SWEEP_MIN 1024 /* versions */

void tasks_init(struct tasks *tasks, const struct target_spec *target)
{
	*tasks = (struct tasks){ target, .lost_since = PERF_NEVER };
	CDS_INIT_LIST_HEAD(&tasks->observers);
}

bool tasks_library_serves(const struct target_spec *target, pid_t pid)
{
	return presence_of(pid) == PRESENCE_HERE &&
	       (!target->cgroup ||
		process_namespace(pid, "cgroup") == process_namespace(0, "cgroup"));
}

/* Frees @task and all older versions, but not the address space that a newer one has. */
static void free_versions(struct tasks *tasks, struct task *task, struct address_space *kept)
{
	for (struct task *older; task; task = older) {
		older = task->older;
		if (task->space != kept && (!older || older->space != task->space))
			address_space_free(task->space);
		tasks->versions--;
		free(task);
	}
}

void tasks_free(struct tasks *tasks)
{
	map_for_each(struct task *, newest, &tasks->by_tid)
		free_versions(tasks, *newest, NULL);
	map_free(&tasks->by_tid);
}

struct task *task_replace(struct tasks *tasks, u32 tid, u64 time)
{
	struct task **newest = map_get(&tasks->by_tid, tid, struct task *), *old = *newest;

	if (old)
		old->until = time = max(time, old->since);
	tasks->versions++;
	*newest = zalloc(sizeof(**newest));
	**newest = (struct task){ time, PERF_NEVER, tid, .uid = -1, .gid = -1, .older = old };
	return *newest;
}

bool task_read_name(struct task *task, u64 now)
{
	struct proc_stat stat;

	if (!proc_stat_read(task->tid, &stat))
		return false;
	memcpy(task->name, stat.name, TASK_NAME_SIZE - 1);
	task->ppid = task->ppid ?: stat.ppid;
	task->named_at = now;
	return true;
}

struct task *task_newest(struct tasks *tasks, u32 tid)
{
	struct task **known = map_look(&tasks->by_tid, tid), *task;

	if (known)
		return *known;
	task = task_replace(tasks, tid, 0);
	strcpy(task->name, "(unknown)");
	task->followed = !tasks->target->pid;
	task->exited = !task_read_name(task, tasks->lost_until);
	tasks_notify(tasks, changed, task);
	return task;
}

struct task *task_revise(struct tasks *tasks, u32 tid, u64 time)
{
	struct task copy = *task_newest(tasks, tid), *task = task_replace(tasks, tid, time);

	copy.since = task->since;
	copy.older = task->older;
	*task = copy;
	return task;
}

static struct task *task_at(struct tasks *tasks, u32 tid, u64 time)
{
	struct task *task = task_newest(tasks, tid);

	while (task->since > time && task->older)
		task = task->older;
	return task;
}

bool task_is_reaped(const struct task *task)
{
	return task->tid && kill(task->tid, 0) && errno == ESRCH;
}

void task_set_space(struct task *task, struct address_space *space)
{
	task->space = space;
	task->space_id = space->id;
}

void task_read_space(struct task *task)
{
	if (!task->space)
		task_set_space(task, address_space_new(NULL, false));
	if (!task->space->complete)
		address_space_read(task->space, task->tid);
}

void task_read_owner(struct task *task)
{
	autofree char *path = string_printf("/proc/%u", task->tid);
	struct stat status;

	if (stat(path, &status))
		return;
	task->uid = status.st_uid;
	task->gid = status.st_gid;
}

/* Has a version start at @time, and gives what came before to an older copy. */
static void split(struct tasks *tasks, struct task *task, u64 time)
{
	task->older = copy_of(task, sizeof(*task));
	task->older->until = task->since = time;
	tasks->versions++;
}

/* After lost records, /proc has the name, unless the task has exited or been renamed since. */
static void check_name(struct tasks *tasks, struct task *task, u64 time)
{
	struct task *each = task_newest(tasks, task->tid), found = *task;
	bool known = each->named_at == task->named_at && task_read_name(&found, tasks->lost_until);

	if (task->since < time)
		split(tasks, task, time);
	task->name_in_doubt = !known;
	for (; known && each != task->older; each = each->older) {
		memcpy(each->name, found.name, TASK_NAME_SIZE);
		each->named_at = found.named_at;
	}
}

const struct task *tasks_load(struct task_cache *cache, u32 tid, u64 time)
{
	struct task *copy = &cache->copies[tid % TASK_CACHE_SIZE];
	struct tasks *tasks = cache->tasks;
	GUARD(&tasks->lock);
	struct task *task = task_at(tasks, tid, time);
	bool before_loss = time < tasks->lost_since;

	if (unlikely(!before_loss && task->named_at < tasks->lost_until && !task->name_in_doubt &&
		     tid))
		check_name(tasks, task, time);
	*copy = *task;
	copy->until = min(task->until, cache->complete_until + 1);
	if (before_loss)
		copy->until = min(copy->until, tasks->lost_since);
	else
		copy->waiting = false; /* the exec may be among the lost records */
	return copy;
}

/* Follows a task whose fork was not seen, from @time on. Returns false if it was followed. */
static bool adopt(struct tasks *tasks, u32 tid, u64 time)
{
	struct task *task = task_newest(tasks, tid), *newest = task;

	if (task_at(tasks, tid, time)->followed)
		return false;
	for (; task && task->until > time; task = task->older)
		task->followed = true;
	tasks->births++;
	tasks_notify(tasks, changed, newest);
	return true;
}

void tasks_learn(struct task_cache *cache, u32 tid, u32 pid, u64 time, bool followed)
{
	GUARD(&cache->tasks->lock);

	task_at(cache->tasks, tid, time)->pid = pid;
	cache->tasks->missed_fork |= followed && adopt(cache->tasks, tid, time);
	cache->copies[tid % TASK_CACHE_SIZE].until = 0;
}

void tasks_find_owner(struct tasks *tasks, u32 pid, u64 time, u32 *uid, u32 *gid)
{
	GUARD(&tasks->lock);
	struct task *task = task_at(tasks, pid, time);

	task_read_owner(task);
	*uid = task->uid;
	*gid = task->gid;
}

u64 tasks_find_mapping(struct tasks *tasks, u32 pid, u64 time, u64 address, struct code_map *map)
{
	GUARD(&tasks->lock);
	struct task *task = task_at(tasks, pid, time), *newest = task_newest(tasks, pid);
	const struct range *range;

	/* After a later exec, /proc has another program's. */
	if (task->exec_time == newest->exec_time)
		task_read_space(task);
	range = task->space ? ranges_find(&task->space->ranges, address, 1) : NULL;
	if (!range)
		return 0;
	*map = address_space_map(range);
	map->path = string_copy(map->path);
	return task->space_id;
}

static void enter_threads(struct tasks *tasks, pid_t pid, bool followed)
{
	autofree pid_list threads = {};

	process_threads(pid, &threads);
	vector_for_each(tid, &threads) {
		task_newest(tasks, *tid)->pid = pid;
		if (followed && adopt(tasks, *tid, tasks->scan_due))
			tasks->missed_fork |= !!tasks->lost_until;
	}
}

/* Records of an exec may have been lost, so the mappings are read anew. */
static void scan_process(struct tasks *tasks, pid_t pid, u64 time)
{
	struct address_space *space = address_space_new(NULL, false);
	struct task *task;

	if (address_space_read(space, pid)) {
		address_space_free(space);
		return;
	}
	task = task_newest(tasks, pid);
	if (task->space)
		task = task_revise(tasks, pid, time);
	task_set_space(task, space);
	task_read_owner(task);
	task->has_library |= tasks_library_serves(tasks->target, pid);
	task->is_inside = true;
}

/* The host's other processes are read when a sample first needs them. */
static void list_mapped_processes(struct tasks *tasks, pid_list *processes)
{
	map_for_each(struct task *, newest, &tasks->by_tid)
		if ((*newest)->space && !(*newest)->exited)
			*vector_add(processes) = (*newest)->tid;
}

void tasks_scan(struct tasks *tasks, pid_list *processes, u64 complete_until, u64 now, bool waiting)
{
	autofree pid_list everyone = {};
	pid_t root = tasks->target->pid;
	GUARD(&tasks->lock);

	if (target_is_host(tasks->target) && tasks->scan_due && tasks->wants_mappings)
		list_mapped_processes(tasks, processes);
	vector_for_each(pid, processes) {
		if (*pid == getpid())
			continue;
		enter_threads(tasks, *pid, true);
		scan_process(tasks, *pid, complete_until);
	}
	if (tasks->wants_host)
		process_family(0, &everyone);
	vector_for_each(pid, &everyone)
		enter_threads(tasks, *pid, false);
	for (struct task *task = waiting ? task_newest(tasks, root) : NULL; task;
	     task = task->older)
		task->waiting = true;
	if (!tasks->scan_due)
		return;
	tasks_notify(tasks, lost, tasks->scan_due, max(now, tasks->lost_until), tasks->missed_fork);
	tasks->scan_due = 0;
	tasks->missed_fork = false;
}

struct task_sweep {
	struct tasks *tasks;
	u64 horizon, now;
};

/* A task has samples after its exit, and a process outlives its leader. So ask the kernel. */
static bool sweep_task(void *value, void *data)
{
	const struct task_sweep *sweep = data;
	struct task *newest = *(struct task **)value, *needed = newest;

	if (newest->gone_at && newest->gone_at < sweep->horizon && !newest->detached) {
		free_versions(sweep->tasks, newest, NULL);
		return true;
	}
	if (!newest->gone_at && task_is_reaped(newest))
		newest->gone_at = sweep->now;
	while (needed->since > sweep->horizon && needed->older)
		needed = needed->older;
	free_versions(sweep->tasks, steal(needed->older), needed->space);
	return false;
}

void tasks_sweep(struct tasks *tasks, u64 horizon, u64 now)
{
	GUARD(&tasks->lock);

	if (tasks->versions < tasks->next_sweep + SWEEP_MIN)
		return;
	map_remove_if(&tasks->by_tid, sweep_task, &(struct task_sweep){ tasks, horizon, now });
	tasks->next_sweep = tasks->versions + tasks->versions / 4;
}

void tasks_observe(struct tasks *tasks, struct task_observer *observer)
{
	GUARD(&tasks->lock);

	cds_list_add_tail(&observer->link, &tasks->observers);
	map_for_each(struct task *, newest, &tasks->by_tid)
		if (observer->changed)
			observer->changed(observer, *newest);
}

void tasks_unobserve(struct tasks *tasks, struct task_observer *observer)
{
	GUARD(&tasks->lock);

	if (observer->link.next)
		cds_list_del(&observer->link);
	observer->link.next = NULL;
}

void tasks_list_followed(struct tasks *tasks, pid_list *threads)
{
	GUARD(&tasks->lock);

	map_for_each(struct task *, newest, &tasks->by_tid)
		if ((*newest)->followed && !(*newest)->exited && (*newest)->tid)
			*vector_add(threads) = (*newest)->tid;
}

void tasks_end_programs(struct tasks *tasks, struct task_observer *observer, u64 time)
{
	GUARD(&tasks->lock);

	map_for_each(struct task *, newest, &tasks->by_tid)
		if ((*newest)->exec_time < time)
			observer->program_ended(observer, *newest);
}
