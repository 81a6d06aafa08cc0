// SPDX-License-Identifier: MIT
#include "analyze/model/files.h"

#include <fcntl.h>
#include <limits.h>

#define ERRNO_MAX 4095
#define CLOSE_RANGE_ONLY_MARKS 4

/* Two arrays, so that both fork and exec take constant time. */
struct fd_table {
	struct cow_array all;
	struct cow_array kept_on_exec; /* those without close-on-exec */
};

/* An open or dup that has not returned yet. */
struct pending_open {
	struct refcounted *file; /* or NULL */
	bool closes_on_exec;
	bool opens;
	bool selected;
};

static struct fd_table *table_of(struct files *files, const struct process *process)
{
	return map_get(&files->tables, process, struct fd_table);
}

static void table_free(void *object)
{
	struct fd_table *table = object;

	cow_array_free(&table->all);
	cow_array_free(&table->kept_on_exec);
}

static void use_free(void *use)
{
	ref_put((struct refcounted *)((struct file_use *)use)->file);
}

static void pending_free(void *pending)
{
	ref_put(((struct pending_open *)pending)->file);
}

static struct open_file *files_find(struct files *files, const struct thread *thread, s32 fd)
{
	const struct fd_table *table = map_look(&files->tables, thread->process);

	return table ? cow_array_get(&table->all, fd) : NULL;
}

struct file_use *files_begin_use(struct files *files, const struct hit *hit, s32 fd)
{
	struct file_use *use = map_get(&files->uses, hit->thread, struct file_use);
	struct open_file *file = files_find(files, hit->thread, fd);

	ref_get((struct refcounted *)file);
	use_free(use);
	*use = (struct file_use){ hit->thread->call_time, fd, file };
	return use;
}

const struct file_use *files_use(const struct files *files, const struct thread *thread)
{
	const struct file_use *use = map_look(&files->uses, thread);

	return use && use->began && use->began == thread->call_time ? use : NULL;
}

bool files_is_current(const struct files *files, const struct thread *thread,
		      const struct open_file *file)
{
	return file && host_has(thread->host, RECORDED_DESCRIPTORS) &&
	       no_hole_on_host(files->holes, thread->host, file->opened);
}

static struct refcounted *file_new(u64 time, const char *folder, struct span name, u64 flags)
{
	size_t length = folder ? strnlen(folder, PATH_MAX) + 1 : 0;
	struct open_file *file = zalloc(sizeof(*file) + length + name.size + 1);

	*file = (struct open_file){ .opened = time, .flags = flags };
	if (folder)
		*(char *)mempcpy(file->path, folder, length - 1) = '/';
	memcpy(file->path + length, name.bytes, name.size);
	return &file->ref;
}

static void set_file(struct fd_table *table, s32 fd, struct refcounted *file, bool closes_on_exec)
{
	cow_array_set(&table->all, fd, file);
	cow_array_set(&table->kept_on_exec, fd,
		      closes_on_exec ? NULL : cow_array_get(&table->all, fd));
}

static struct pending_open *begin_call(struct files *files, const struct hit *hit,
				       struct refcounted *file, bool closes_on_exec)
{
	struct pending_open *pending = map_get(&files->pending, hit->thread, struct pending_open);

	ref_get(file);
	ref_put(pending->file);
	*pending = (struct pending_open){ file, closes_on_exec };
	return pending;
}

static void end_call(struct files *files, struct pending_open *pending)
{
	ref_put(pending->file);
	map_remove(&files->pending, pending);
}

/* Flags behind a pointer that could not be read are recorded as all ones. */
static u64 flags_of(const struct hit *hit)
{
	if (hit->fields[1])
		return hit_integer(hit, 1) == ~0ULL ? NO_FLAGS : hit_integer(hit, 1);
	return strstr(hit->event->class->name, "creat") ? O_CREAT | O_WRONLY | O_TRUNC : NO_FLAGS;
}

/* A late entry event replaces the first. A filter may select either of them. */
static void on_open(void *files, const struct hit *hit)
{
	const struct open_file *folder =
		hit->fields[2] ? files_find(files, hit->thread, hit_integer(hit, 2)) : NULL;
	struct span name =
		field_is_number(hit->fields[0]) ? span_of("(unknown)") : hit_text(hit, 0);
	bool inside = name.size && *name.bytes != '/' && !field_is_number(hit->fields[0]) &&
		      files_is_current(files, hit->thread, folder);
	u64 flags = flags_of(hit);
	struct pending_open *pending = begin_call(
		files, hit, file_new(hit->time, inside ? folder->path : NULL, name, flags),
		flags & (O_CLOEXEC | NO_FLAGS));

	pending->opens = true;
	pending->selected = hit->selected;
}

static void on_dup(void *files, const struct hit *hit)
{
	struct fd_table *table = table_of(files, hit->thread->process);
	s32 fd = hit_integer(hit, 0);
	struct refcounted *file = cow_array_get(&table->all, fd);
	u64 command = hit->fields[1] ? hit_integer(hit, 1) : F_DUPFD;
	struct pending_open *stale = map_look(&((struct files *)files)->pending, hit->thread);

	if (command == F_SETFD)
		set_file(table, fd, file, hit_integer(hit, 3) & FD_CLOEXEC);
	if (command == F_DUPFD || command == F_DUPFD_CLOEXEC)
		begin_call(files, hit, file,
			   command == F_DUPFD_CLOEXEC || hit_integer(hit, 2) & O_CLOEXEC);
	else if (stale)
		end_call(files, stale);
}

static void on_result(void *state, const struct hit *hit)
{
	struct files *files = state;
	struct pending_open *pending = map_look(&files->pending, hit->thread);
	struct thread *thread = hit->thread;
	s32 result = hit_integer(hit, 0);
	struct open_file *file;

	if (!pending)
		return;
	file = thread->call_time ? (struct open_file *)pending->file : NULL;
	if (file && pending->opens)
		file->opened = hit->time;
	if (result >= 0 && thread->call_time)
		set_file(table_of(files, thread->process), result, file ? &file->ref : NULL,
			 pending->closes_on_exec);
	if (file && pending->selected && files->on_open)
		files->on_open(files->state,
			       &(struct opening){ thread, thread->call_time,
						  elapsed(thread->call_time, hit->time), file->path,
						  file->flags, result });
	end_call(files, pending);
}

static void on_close(void *files, const struct hit *hit)
{
	struct fd_table *table = table_of(files, hit->thread->process);
	u32 first = hit_integer(hit, 0), last = hit_integer(hit, 1);

	if (!hit->fields[1]) {
		set_file(table, first, NULL, false);
		return;
	}
	cow_array_clear(&table->kept_on_exec, first, last);
	if (!(hit_integer(hit, 2) & CLOSE_RANGE_ONLY_MARKS))
		cow_array_clear(&table->all, first, last);
}

/* If the child turns out to be a thread, its copy is never used. */
static void on_fork(void *state, const struct hit *hit)
{
	struct files *files = state;
	const struct thread *child = thread_find(hit->analysis, hit->host, 0, hit_integer(hit, 0));
	const struct fd_table *parents = map_look(&files->tables, hit->thread->process);

	if (!parents || !child || child->process == hit->thread->process)
		return;
	cow_array_copy(&table_of(files, child->process)->all, &parents->all);
	cow_array_copy(&table_of(files, child->process)->kept_on_exec, &parents->kept_on_exec);
}

static void on_exec(void *files, const struct hit *hit)
{
	struct fd_table *table = table_of(files, hit->thread->process);

	if (!hit_integer(hit, 0))
		cow_array_copy(&table->all, &table->kept_on_exec);
}

static void on_thread_exit(void *state, const struct hit *hit)
{
	struct files *files = state;
	struct fd_table *table = map_look(&files->tables, hit->thread->process);

	if (!table || hit->thread->process->living)
		return;
	table_free(table);
	map_remove(&files->tables, table);
}

/* LTTng's state dump identifies a descriptor's process by the address of its table. */
static void on_process_dump(void *state, const struct hit *hit)
{
	struct files *files = state;
	u64 table = hit_integer(hit, 1);

	*pool_map_get(hit->pool, &files->owners, table, u32) = hit_integer(hit, 0);
}

static void on_descriptor_dump(void *state, const struct hit *hit)
{
	struct files *files = state;
	u64 table = hit_integer(hit, 4), flags = hit_integer(hit, 3);
	u32 pid = hit->fields[4] ? *pool_map_get(hit->pool, &files->owners, table, u32) :
				   hit_integer(hit, 0);

	set_file(table_of(files,
			  process_get(hit->analysis, hit->host, hit->host->daemon_namespace, pid)),
		 hit_integer(hit, 1), file_new(hit->time, NULL, hit_text(hit, 2), flags),
		 flags & O_CLOEXEC);
}

void files_listen(struct files *files, struct analysis *analysis)
{
	files->holes = hole_index_new(analysis, CALLS("entry", CLOSES "," DUPS) CALLS("exit", DUPS),
				      NEED_EVERY_HIT);
	pool_own_map(&analysis->pool, &files->tables, table_free);
	pool_own_map(&analysis->pool, &files->pending, pending_free);
	pool_own_map(&analysis->pool, &files->uses, use_free);
	analysis_listen(
		analysis, files,
		HANDLE_ALL(CALLS("entry", OPENS) CALLS("late", OPENS), on_open, "filename|pathname",
			   "flags", "dfd"),
		HANDLE_ALL(CALLS("entry", DUPS), on_dup, "fildes|oldfd|fd", "cmd", "flags", "arg"),
		HANDLE_ALL(CALLS("exit", OPENS "," DUPS), on_result, "ret"),
		HANDLE_ALL(CALLS("entry", CLOSES), on_close, "fd", "max_fd", "flags"),
		HANDLE_ALL("sched_process_fork", on_fork, "child_tid"),
		HANDLE_ALL("sched_process_exec *syscall_exit_execve*", on_exec, "ret"),
		HANDLE_ALL("sched_process_exit", on_thread_exit),
		HANDLE_ALL("lttng_statedump_process_state", on_process_dump, "pid",
			   "file_table_address"),
		HANDLE_ALL("lttng_statedump_file_descriptor", on_descriptor_dump, "pid", "fd",
			   "filename", "flags", "file_table_address"));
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
	/* Kernel-internal errors, for system calls that a signal interrupts. */
	static const char *const restarts[] = { "ERESTARTSYS", "ERESTARTNOINTR", "ERESTARTNOHAND",
						"ENOIOCTLCMD", "ERESTART_RESTARTBLOCK" };
	u64 restart = -(u64)result - 512;

	if (result >= 0 || result < -ERRNO_MAX)
		return NULL;
	if (restart < ARRAY_SIZE(restarts))
		return restarts[restart];
	return strerrorname_np(-result) ?: "EUNKNOWN";
}
