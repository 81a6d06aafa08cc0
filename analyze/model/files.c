// SPDX-License-Identifier: MIT
#include "analyze/model/files.h"

#include <fcntl.h>
#include <limits.h>

#include "common/base/text.h"

#define ERRNO_MAX 4095
#define CLOSE_RANGE_ONLY_MARKS 4

/* A call that will give a descriptor. */
struct pending {
	struct open_file file;
	bool wanted;
};

static void table_free(struct files *files, struct map *table)
{
	if (!table)
		return;
	map_for_each(struct open_file, file, table)
		free(file->path);
	map_free(table);
	if (files)
		map_remove(&files->tables, table);
}

static struct map *table_of(struct files *files, const struct thread *thread)
{
	u64 process = thread_process(thread);

	return map_get(&files->tables, process, struct map);
}

struct open_file *files_find(struct files *files, const struct thread *thread, s32 fd)
{
	return map_look(table_of(files, thread), fd);
}

/* A NULL @path closes it. */
static void set_file(struct map *table, s32 fd, const char *path, u64 flags)
{
	struct open_file *file = map_get(table, fd, struct open_file);

	free(file->path);
	*file = (struct open_file){ string_copy(path), flags };
	if (!path)
		map_remove(table, file);
}

static void close_some(struct map *table, u32 first, u32 last, u64 with_flags)
{
	autofree struct open_file **all = map_ranked(table, struct open_file, flags);

	for (struct open_file **file = all; *file; file++) {
		u32 fd = *(const u32 *)map_key(*file).bytes;

		if (fd >= first && fd <= last && ((*file)->flags & with_flags) == with_flags)
			set_file(table, fd, NULL, 0);
	}
}

static void mark_some(struct map *table, u32 first, u32 last)
{
	map_for_each(struct open_file, file, table) {
		u32 fd = *(const u32 *)map_key(file).bytes;

		if (fd >= first && fd <= last)
			file->flags |= O_CLOEXEC;
	}
}

static struct pending *begin_call(struct files *files, const struct hit *hit, char *path, u64 flags)
{
	struct pending *pending = map_get(&files->pending, hit->thread, struct pending);

	free(pending->file.path);
	*pending = (struct pending){ { path, flags } };
	return pending;
}

static u64 flags_of(const struct hit *hit)
{
	if (hit->fields[1])
		return hit_integer(hit, 1);
	return strstr(hit->event->class->name, "creat") ? O_CREAT | O_WRONLY | O_TRUNC : NO_FLAGS;
}

static void take_open(void *files, const struct hit *hit)
{
	const struct open_file *folder =
		hit->fields[2] ? files_find(files, hit->thread, hit_integer(hit, 2)) : NULL;
	struct span name = hit_text(hit, 0);
	struct text path = {};

	if (field_is_number(hit->fields[0]))
		name = span_of("(unknown)");
	else if (folder && name.size && *name.bytes != '/')
		text_printf(&path, "%.*s/", PATH_MAX, folder->path);
	text_add(&path, name.bytes, name.size);
	begin_call(files, hit, path.bytes, flags_of(hit))->wanted = hit->wanted;
}

static void take_dup(void *files, const struct hit *hit)
{
	struct open_file *old = files_find(files, hit->thread, hit_integer(hit, 0));
	u64 command = hit->fields[1] ? hit_integer(hit, 1) : F_DUPFD;
	u64 closes = command == F_DUPFD_CLOEXEC ? O_CLOEXEC : hit_integer(hit, 2) & O_CLOEXEC;

	if (command == F_SETFD && old)
		old->flags = (old->flags & ~(u64)O_CLOEXEC) |
			     (hit_integer(hit, 3) & FD_CLOEXEC ? O_CLOEXEC : 0);
	if (command == F_DUPFD || command == F_DUPFD_CLOEXEC)
		begin_call(files, hit, old ? string_copy(old->path) : NULL,
			   (old ? old->flags & ~(u64)O_CLOEXEC : 0) | closes);
}

static void take_result(void *state, const struct hit *hit)
{
	struct files *files = state;
	struct pending *pending = map_look(&files->pending, hit->thread);
	struct thread *thread = hit->thread;
	s32 result = hit_integer(hit, 0);

	if (!pending)
		return;
	if (result >= 0)
		set_file(table_of(files, thread), result, pending->file.path, pending->file.flags);
	if (pending->wanted && files->on_open && thread->call_time)
		files->on_open(files->state,
			       &(struct opening){ thread, thread->call_time,
						  elapsed(thread->call_time, hit->time),
						  pending->file.path, pending->file.flags,
						  result });
	free(pending->file.path);
	map_remove(&files->pending, pending);
}

static void take_close(void *files, const struct hit *hit)
{
	if (!hit->fields[1])
		set_file(table_of(files, hit->thread), hit_integer(hit, 0), NULL, 0);
	else if (hit_integer(hit, 2) & CLOSE_RANGE_ONLY_MARKS)
		mark_some(table_of(files, hit->thread), hit_integer(hit, 0), hit_integer(hit, 1));
	else
		close_some(table_of(files, hit->thread), hit_integer(hit, 0), hit_integer(hit, 1),
			   0);
}

static void drop_own_table(struct files *files, const struct thread *thread)
{
	u64 key = (u64)thread->host << 32 | thread->tid;

	table_free(files, map_look(&files->tables, key));
}

/* If the child turns out to be a thread, its copy is never used, and goes when it exits. */
static void take_fork(void *files, const struct hit *hit)
{
	struct thread *child = thread_get(hit->analysis, hit->event, hit_integer(hit, 0));
	const struct map *parents = table_of(files, hit->thread);

	drop_own_table(files, child);
	if (thread_process(child) != thread_process(hit->thread))
		map_for_each(struct open_file, file, parents)
			set_file(table_of(files, child), *(const s32 *)map_key(file).bytes,
				 file->path, file->flags);
}

static void take_exec(void *files, const struct hit *hit)
{
	close_some(table_of(files, hit->thread), 0, ~0U, O_CLOEXEC);
}

static void take_exit(void *files, const struct hit *hit)
{
	drop_own_table(files, hit->thread);
}

/* LTTng says whose a descriptor is by the address of its table. */
static void take_process_dump(void *state, const struct hit *hit)
{
	struct files *files = state;
	u64 table = hit_integer(hit, 1);

	*map_get(&files->owners, table, u32) = hit_integer(hit, 0);
}

static void take_descriptor_dump(void *state, const struct hit *hit)
{
	struct files *files = state;
	u64 table = hit_integer(hit, 4);
	struct thread owner = { .host = hit->thread->host };

	owner.pid = hit->fields[4] ? *map_get(&files->owners, table, u32) : hit_integer(hit, 0);
	set_file(table_of(files, &owner), hit_integer(hit, 1), hit_name(hit, 2),
		 hit_integer(hit, 3));
}

void files_listen(struct files *files, struct analysis *analysis)
{
	static const struct handler handlers[] = {
		{ CALLS("entry", OPENS) CALLS("late", OPENS),
		  take_open,
		  { "filename|pathname", "flags", "dfd" },
		  true },
		{ CALLS("entry", DUPS),
		  take_dup,
		  { "fildes|oldfd|fd", "cmd", "flags", "arg" },
		  true },
		{ CALLS("exit", OPENS "," DUPS), take_result, { "ret" }, true },
		{ CALLS("entry", CLOSES), take_close, { "fd", "max_fd", "flags" }, true },
		{ "sched_process_fork", take_fork, { "child_tid" }, true },
		{ "sched_process_exec", take_exec, {}, true },
		{ "sched_process_exit", take_exit, {}, true },
		{ "lttng_statedump_process_state",
		  take_process_dump,
		  { "pid", "file_table_address" },
		  true },
		{ "lttng_statedump_file_descriptor",
		  take_descriptor_dump,
		  { "pid", "fd", "filename", "flags", "file_table_address" },
		  true },
		{},
	};

	analysis_listen(analysis, handlers, files);
}

void files_free(struct files *files)
{
	map_for_each(struct map, table, &files->tables)
		table_free(NULL, table);
	map_for_each(struct pending, pending, &files->pending)
		free(pending->file.path);
	map_free(&files->tables);
	map_free(&files->pending);
	map_free(&files->owners);
}

bool path_is_stored(const char *path)
{
	static const char *const others[] = { "/dev/", "/proc/",  "/sys/",
					      "pipe:", "socket:", "anon_inode:" };

	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		if (string_after(path, others[i]))
			return false;
	return true;
}

bool file_is_stored(const struct open_file *file)
{
	return file && path_is_stored(file->path);
}

const char *error_name(s64 result)
{
	/* The kernel's own, for calls that a signal interrupts. */
	static const char *const restarts[] = { "ERESTARTSYS", "ERESTARTNOINTR", "ERESTARTNOHAND",
						"ENOIOCTLCMD", "ERESTART_RESTARTBLOCK" };
	u64 restart = -(u64)result - 512;

	if (result >= 0 || result < -ERRNO_MAX)
		return NULL;
	if (restart < ARRAY_SIZE(restarts))
		return restarts[restart];
	return strerrorname_np(-result) ?: "EUNKNOWN";
}
