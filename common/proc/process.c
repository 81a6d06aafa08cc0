// SPDX-License-Identifier: MIT
#include "common/proc/process.h"

#include <signal.h>
#include <sys/resource.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/units.h"
#include "common/proc/stat.h"

#define PROC_FILE_MAX (64 * MIB)

int process_read(pid_t pid, const char *name, struct text *content)
{
	autofree char *path = string_printf("/proc/%d/%s", pid, name);
	int error = file_read(AT_FDCWD, path, PROC_FILE_MAX, content);

	if (error == -ENOENT || error == -ESRCH)
		return fail(-ESRCH, "process %d has exited, or never was", pid);
	if (error == -EACCES)
		return fail(error, "process %d is another user's; run as that user or as root",
			    pid);
	return error;
}

char *process_variable(pid_t pid, const char *name)
{
	autotext struct text all = {};

	if (process_read(pid, "environ", &all))
		return NULL;
	for (size_t at = 0; at < all.length; at += strlen(all.bytes + at) + 1) {
		const char *rest = string_after(all.bytes + at, name);

		if (rest && *rest == '=')
			return string_copy(rest + 1);
	}
	return NULL;
}

static void add_numbers(const char *path, pid_list *numbers)
{
	autoclosedir DIR *folder = folder_open(AT_FDCWD, path);

	for (const char *name; (name = folder_next(folder));)
		if (atoi(name) > 0)
			*vector_add(numbers) = atoi(name);
}

void process_threads(pid_t pid, pid_list *threads)
{
	autofree char *path = string_printf("/proc/%d/task", pid);

	add_numbers(path, threads);
}

pid_t process_parent(pid_t pid)
{
	struct proc_stat stat;

	return proc_stat_read(pid, &stat) ? stat.ppid : 0;
}

void process_family(pid_t root, pid_list *family)
{
	autofree pid_list all = {}, parents = {};
	size_t next = family->count;

	add_numbers("/proc", root ? &all : family);
	if (!root)
		return;
	vector_for_each(pid, &all)
		*vector_add(&parents) = *pid == root ? 0 : process_parent(*pid);
	for (*vector_add(family) = root; next < family->count; next++)
		for (size_t i = 0; i < all.count; i++)
			if (parents.items[i] == family->items[next])
				*vector_add(family) = all.items[i];
}

u64 process_prepare_daemon(void)
{
	struct rlimit files = { .rlim_max = RLIM_INFINITY };

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
	return files.rlim_max;
}
