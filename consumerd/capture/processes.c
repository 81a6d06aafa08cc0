// SPDX-License-Identifier: MIT
#include "consumerd/capture/processes.h"

#include <signal.h>

#include "common/base/order.h"
#include "common/base/units.h"
#include "common/proc/presence.h"

#define SWEEP_MIN 1024

static void forget_code(struct process *process)
{
	vector_for_each(mapping, &process->mappings)
		free((char *)mapping->map.path);
	free(steal(process->mappings.items));
	process->mappings.count = 0;
	process->has_library = process->reported = false;
}

static void remove_process(struct processes *processes, struct process **link)
{
	struct process *process = *link;

	*link = process->next;
	processes->count--;
	forget_code(process);
	free(process);
}

void processes_free(struct processes *processes)
{
	for (int i = 0; i < PROCESS_BUCKETS; i++)
		while (processes->buckets[i])
			remove_process(processes, &processes->buckets[i]);
}

/* A process outlives its first thread, so an exit alone does not end it. */
static void sweep(struct processes *processes)
{
	for (int i = 0; i < PROCESS_BUCKETS; i++) {
		for (struct process **link = &processes->buckets[i]; *link;) {
			if ((*link)->exited && kill((*link)->id, 0) && errno == ESRCH)
				remove_process(processes, link);
			else
				link = &(*link)->next;
		}
	}
	processes->next_sweep = 2 * processes->count;
}

static struct process *find(struct processes *processes, u32 id)
{
	struct process *process = processes->buckets[id % PROCESS_BUCKETS];

	while (process && process->id != id)
		process = process->next;
	return process;
}

static struct process *add(struct processes *processes, u32 id)
{
	struct process **bucket = &processes->buckets[id % PROCESS_BUCKETS];

	processes->count++;
	return *bucket = copy_of(&(struct process){ *bucket, id, .uid = -1, .gid = -1 },
				 sizeof(**bucket));
}

static void changed(struct processes *processes, const struct process *process)
{
	if (processes->on_change)
		processes->on_change(processes->data, process);
}

struct process *processes_get(struct processes *processes, u32 id)
{
	const struct target *target = processes->target;
	struct process *process = find(processes, id);
	pid_t parent;

	if (likely(process))
		return process;
	process = add(processes, id);
	process->followed = !target->pid || (u32)target->pid == id;
	if (!process->followed && (parent = process_parent(id)))
		process->followed = processes_get(processes, parent)->followed;
	process->exited = kill(id, 0) && errno == ESRCH;
	changed(processes, process);
	return process;
}

const char *processes_name(struct processes *processes, u32 tid)
{
	struct process *thread = processes_get(processes, tid);
	autotext struct text name = {};

	if (!*thread->name)
		snprintf(thread->name, TASK_NAME_SIZE, "%s",
			 process_read(tid, "comm", &name) || !name.length ?
				 "(unknown)" :
				 strsep(&(char *){ name.bytes }, "\n"));
	return thread->name;
}

static void append(struct process *process, struct code_map map, u64 start, u64 end)
{
	if (start >= end)
		return;
	map = (struct code_map){ start, end, map.offset + (start - map.start), map.inode,
				 string_copy(map.path) };
	*vector_add(&process->mappings) = (struct mapping){ map };
}

static int compare_mappings(const void *left, const void *right)
{
	const struct mapping *a = left, *b = right;

	return order_of(a->map.start, b->map.start);
}

/* perf does not report what is unmapped, so a mapping lasts until another covers it. */
static void add_mapping(const struct code_map *map, void *data)
{
	struct process *process = data;

	for (size_t i = process->mappings.count; i--;) {
		struct code_map old = process->mappings.items[i].map;

		if (old.end <= map->start || old.start >= map->end)
			continue;
		process->mappings.items[i] = process->mappings.items[--process->mappings.count];
		append(process, old, old.start, map->start);
		append(process, old, map->end, old.end);
		free((char *)old.path);
	}
	append(process, *map, map->start, map->end);
	vector_sort(&process->mappings, compare_mappings);
}

void process_find_owner(struct process *process)
{
	autofree char *path = string_printf("/proc/%u", process->id);
	struct stat status;

	if (stat(path, &status))
		return;
	process->uid = status.st_uid;
	process->gid = status.st_gid;
}

void process_scan(struct process *process)
{
	if (process->scanned)
		return;
	process_for_each_code(process->id, add_mapping, process);
	process->has_library = presence_of(process->id) == PRESENCE_HERE;
	process->scanned = true;
}

void processes_scan_target(struct processes *processes)
{
	autofree pid_list family = {}, threads = {};

	if (processes->target->pid)
		process_family(processes->target->pid, &family);
	vector_for_each(pid, &family) {
		struct process *process = processes_get(processes, *pid);

		process->scanned = false;
		process_scan(process);
		process_find_owner(process);
		process_threads(*pid, &threads);
	}
	vector_for_each(tid, &threads)
		processes_name(processes, *tid);
}

struct mapping *process_mapping_at(struct process *process, u64 address)
{
	struct mapping *first = process->mappings.items;
	size_t count = process->mappings.count;

	for (; count > 1; count -= count / 2)
		first += first[count / 2].map.start <= address ? count / 2 : 0;
	return count && address >= first->map.start && address < first->map.end ? first : NULL;
}

static void take_fork(struct processes *processes, struct cursor body)
{
	u32 pid = cursor_get(&body, u32), parent_pid = cursor_get(&body, u32);
	u32 tid = cursor_get(&body, u32), parent_tid = cursor_get(&body, u32);
	struct process *parent, *child;

	if (!tid)
		return;
	if (processes->count > processes->next_sweep + SWEEP_MIN)
		sweep(processes);
	parent = processes_get(processes, parent_pid);
	child = find(processes, tid) ?: add(processes, tid);
	if (processes->wants_owners && parent->followed && pid == tid)
		process_find_owner(parent);
	forget_code(child);
	*child = (struct process){ child->next, tid, .uid = parent->uid, .gid = parent->gid,
				   .followed = parent->followed };
	if (pid == tid)
		changed(processes, child);
	if (!child->followed)
		return;
	memcpy(child->name, processes_name(processes, parent_tid), TASK_NAME_SIZE);
	if (pid != tid)
		return;
	process_scan(parent);
	vector_for_each(mapping, &parent->mappings)
		append(child, mapping->map, mapping->map.start, mapping->map.end);
	child->scanned = true;
	child->has_library = parent->has_library;
	child->reported = parent->reported;
	child->began = parent->began;
}

static void ended(struct processes *processes, const struct process *process)
{
	if (processes->on_end)
		processes->on_end(processes->data, process);
}

static void take_exit(struct processes *processes, struct cursor body)
{
	struct process *process;

	cursor_take(&body, 2 * sizeof(u32));
	process = find(processes, cursor_get(&body, u32));
	if (process) {
		if (process->followed && process->began && !process->mappings.count)
			processes->detached = process->id;
		ended(processes, process);
		process->exited = true;
		changed(processes, process);
	}
}

/* libwisp reports that it records by taking the same name again. */
static void take_name(struct processes *processes, struct cursor body, bool exec)
{
	u32 pid = cursor_get(&body, u32), tid = cursor_get(&body, u32);
	struct process *process = processes_get(processes, tid);
	const char *name = cursor_string(&body);

	if (exec) {
		ended(processes, process);
		forget_code(process);
		process->began = now_ns(CLOCK_MONOTONIC);
		process->scanned = true;
		process->waiting = process->exited = false;
	} else if (string_is(name, process->name)) {
		processes_get(processes, pid)->reported = true;
		processes_get(processes, pid)->has_library |= processes->target->launched;
	}
	strncpy(process->name, name, TASK_NAME_SIZE - 1);
}

static void take_mapping(struct processes *processes, struct cursor body)
{
	struct {
		u32 pid, tid;
		u64 start, size, offset;
		u32 major, minor;
		u64 inode, inode_generation;
		u32 protection, flags;
	} record = cursor_get(&body, __typeof__(record));
	struct code_map map = { record.start, record.start + record.size, record.offset,
				record.inode, cursor_string(&body) };
	struct process *process = processes_get(processes, record.pid);

	if (!record.inode && *map.path == '/')
		map.path = ""; /* as /proc has it */
	add_mapping(&map, process);
	if (!processes->target->launched)
		process->has_library |= !!strstr(map.path, "/libwisp.so");
	if (process->followed && record.inode && processes->on_code)
		processes->on_code(processes->data, record.pid, &map);
}

void processes_ask(struct perf_event_attr *attributes)
{
	attributes->task = attributes->comm = attributes->comm_exec = 1;
	attributes->mmap = attributes->mmap2 = 1;
}

void processes_take(struct processes *processes, const struct perf_event_header *record)
{
	struct cursor body = perf_record_body(record);

	switch (record->type) {
	case PERF_RECORD_FORK:
		return take_fork(processes, body);
	case PERF_RECORD_EXIT:
		return take_exit(processes, body);
	case PERF_RECORD_COMM:
		return take_name(processes, body, record->misc & PERF_RECORD_MISC_COMM_EXEC);
	case PERF_RECORD_MMAP2:
		return take_mapping(processes, body);
	}
}
