// SPDX-License-Identifier: MIT
#include "common/proc/cgroup_folder.h"

#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/units.h"
#include "common/proc/cgroup.h"
#include "common/proc/mounts.h"

#define ID_LIST_MAX (64 * MIB)

struct own_mounts {
	int root;
	struct mount_list list;
};

static void own_mounts_open(struct own_mounts *mounts)
{
	mounts->root = open("/", O_PATH | O_CLOEXEC);
	mount_list_open(&mounts->list, mounts->root);
	mount_list_refresh(&mounts->list);
}

static void own_mounts_close(struct own_mounts *mounts)
{
	mount_list_close(&mounts->list);
	cleanup_close(&mounts->root);
}

#define automounts __attribute__((cleanup(own_mounts_close)))

static long file_system_of(const char *path)
{
	struct statfs status;

	return statfs(path, &status) ? 0 : status.f_type;
}

/* @path, which is within @from, as the same place under @to. */
static char *rebase(const char *path, const char *from, const char *to)
{
	const char *rest = string_is(path, from) ? "" : path + strlen(from) - string_is(from, "/");

	return string_printf("%s%s", *rest && string_is(to, "/") ? "" : to, rest);
}

/* The folder of the group at @path, without links; or NULL. */
static char *folder_of(const struct mount_list *mounts, const char *path)
{
	vector_for_each(mount, &mounts->entries) {
		autofree char *folder = NULL;

		if (!string_is(mount->type, "cgroup2") || !cgroup_is_within(path, mount->subtree))
			continue;
		folder = rebase(path, mount->subtree, mount->path);
		if (file_system_of(folder) == CGROUP2_SUPER_MAGIC)
			return realpath(folder, NULL);
	}
	return NULL;
}

/* The reverse. Later mounts cover earlier ones. */
static char *path_of(const struct mount_list *mounts, const char *folder)
{
	const struct mount_entry *found = NULL;

	vector_for_each(mount, &mounts->entries)
		if (string_is(mount->type, "cgroup2") && cgroup_is_within(folder, mount->path))
			found = mount;
	return found ? rebase(folder, found->path, found->subtree) : NULL;
}

/* Takes @path. */
static bool open_at(int at, const char *folder, char *path, struct cgroup_folder *group)
{
	autofree char *owned = path;
	autoclose int fd = openat(at, folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct stat status;

	if (!path || fd < 0 || fstat(fd, &status))
		return false;
	*group = (struct cgroup_folder){ status.st_ino, steal(owned), steal_fd(fd) };
	return true;
}

static int refuse(const struct mount_list *mounts, const char *name)
{
	if (file_system_of(name) == CGROUP_SUPER_MAGIC)
		return fail(-EINVAL,
			    "'%s' is a cgroup of version 1; give the path that follows '0::' in "
			    "/proc/PID/cgroup",
			    name);
	vector_for_each(mount, &mounts->entries)
		if (string_is(mount->type, "cgroup2"))
			return fail(-ENOENT,
				    "there is no cgroup '%s'; give a folder under %s, or the path "
				    "that follows '0::' in /proc/PID/cgroup",
				    name, mount->path);
	return fail(-ENOENT, "'%s' cannot be found: cgroup v2 is not mounted", name);
}

int cgroup_open(const char *name, struct cgroup_folder *group)
{
	autofree char *path = string_printf("%s%s", *name == '/' ? "" : "/", name), *folder = NULL;
	automounts struct own_mounts mounts;

	own_mounts_open(&mounts);
	if (file_system_of(name) == CGROUP2_SUPER_MAGIC)
		folder = realpath(name, NULL);
	else if (*name && !string_is(name, "."))
		folder = folder_of(&mounts.list, path);
	if (!folder)
		return refuse(&mounts.list, name);
	if (!open_at(AT_FDCWD, folder, path_of(&mounts.list, folder), group))
		return fail_errno("cannot open the cgroup '%s'", name);
	if (!string_is(file_read_line(group->fd, "cgroup.type").text, "threaded"))
		return 0;
	cgroup_close(group);
	return fail(-EINVAL, "'%s' holds threads, not whole processes; give a cgroup above it",
		    name);
}

void cgroup_close(struct cgroup_folder *group)
{
	if (group->path)
		close(group->fd);
	free(group->path);
	*group = (struct cgroup_folder){};
}

bool cgroup_is_removed(const struct cgroup_folder *group)
{
	return !file_exists(group->fd, "cgroup.procs");
}

static void cgroup_walk(const struct cgroup_folder *top, cgroup_visitor *visit, void *data)
{
	autoclosedir DIR *folder = folder_open(top->fd, ".");

	visit(top, data);
	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		autocgroup struct cgroup_folder child = {};
		autofree char *name = NULL;

		if (entry->d_type != DT_DIR || string_is(entry->d_name, ".") ||
		    string_is(entry->d_name, ".."))
			continue;
		name = string_printf("/%s", entry->d_name);
		if (open_at(top->fd, entry->d_name, rebase(name, "/", top->path), &child))
			cgroup_walk(&child, visit, data);
	}
}

void cgroup_walk_all(cgroup_visitor *visit, void *data)
{
	const struct mount_entry *widest = NULL;
	autocgroup struct cgroup_folder top = {};
	automounts struct own_mounts mounts;

	own_mounts_open(&mounts);
	vector_for_each(mount, &mounts.list.entries)
		if (string_is(mount->type, "cgroup2") &&
		    file_system_of(mount->path) == CGROUP2_SUPER_MAGIC &&
		    (!widest || cgroup_is_within(widest->subtree, mount->subtree)))
			widest = mount;
	if (widest && open_at(AT_FDCWD, widest->path, path_of(&mounts.list, widest->path), &top))
		cgroup_walk(&top, visit, data);
}

static void read_ids(const struct cgroup_folder *group, const char *file, pid_list *ids)
{
	autotext struct text lines = {};
	KEEP_FAILURE();

	file_read(group->fd, file, ID_LIST_MAX, &lines);
	for (char *line = lines.bytes, *end; line && (end = strchr(line, '\n')); line = end + 1)
		*vector_add(ids) = atoi(line);
}

void cgroup_own_threads(const struct cgroup_folder *group, pid_list *threads)
{
	read_ids(group, "cgroup.threads", threads);
}

/* A threaded group lists none. Its processes are listed by the domain above it. */
static void add_processes(const struct cgroup_folder *group, void *processes)
{
	read_ids(group, "cgroup.procs", processes);
}

void cgroup_all_processes(const struct cgroup_folder *top, pid_list *processes)
{
	cgroup_walk(top, add_processes, processes);
}
