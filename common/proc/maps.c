// SPDX-License-Identifier: MIT
#include "common/proc/maps.h"

#include <ctype.h>
#include <limits.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/units.h"

#define PROC_FILE_MAX (64 * MIB)
#define DELETED_MARK " (deleted)"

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

int process_for_each_code(pid_t pid, void (*visit)(const struct code_map *map, void *data),
			  void *data)
{
	autotext struct text maps = {};
	int error = process_read(pid, "maps", &maps);
	char *rest = error ? NULL : maps.bytes, *line;

	if (!error && !maps.length)
		return fail(-ESRCH, "process %d has exited, or is a thread of the kernel", pid);
	while ((line = strsep(&rest, "\n"))) {
		struct code_map map;
		char rights[5];
		int path;

		if (sscanf(line, "%llx-%llx %4s %llx %*s %llu %n", &map.start, &map.end, rights,
			   &map.offset, &map.inode, &path) == 5 &&
		    strchr(rights, 'x')) {
			map.path = line + path;
			visit(&map, data);
		}
	}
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
	autotext struct text status = {};
	const char *rest =
		process_read(pid, "stat", &status) ? NULL : strrchr(text_string(&status), ')');
	pid_t parent;

	return rest && sscanf(rest, ") %*c %d", &parent) == 1 ? parent : 0;
}

/* Such a line has an id for each level of namespace, and the innermost last. */
pid_t status_inner_id(const struct text *status, const char *key, pid_t id)
{
	char *at = strstr(text_string(status), key);

	for (at = at ? at + strlen(key) : ""; *at == '\t' && isdigit((u8)at[1]);)
		id = strtoul(at, &at, 10);
	return id;
}

pid_t process_inner_pid(pid_t pid)
{
	autotext struct text status = {};

	if (process_read(pid, "status", &status))
		return pid;
	return status_inner_id(&status, "\nNStgid:", pid);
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

char *code_map_path(const struct code_map *map)
{
	size_t length = strlen(map->path), rest = length - min(length, strlen(DELETED_MARK));

	return strndup(map->path, string_is(map->path + rest, DELETED_MARK) ? rest : length);
}

struct image *image_open_inode(const char *root, const char *path, u64 inode)
{
	autoimage struct image *image = NULL;
	struct stat status;

	if (image_open(root, path, &image) || fstat(image->fd, &status) || status.st_ino != inode)
		return NULL;
	return steal(image);
}

/* Probes and debug files go by the name that the process knows, not by a link in /proc. */
static void rename_image(struct image *image, const char *root, const char *path)
{
	free(image->root);
	free(image->path);
	image->root = string_copy(root);
	image->path = string_copy(path);
}

int image_reopen(int fd, const char *root, const char *path, struct image **image)
{
	autofree char *link = string_printf("/proc/self/fd/%d", fd);
	int error = image_open("", link, image);

	if (!error)
		rename_image(*image, root, path);
	return error;
}

static bool links_to(const char *link, const char *path)
{
	char target[PATH_MAX] = {};

	return readlink(link, target, sizeof(target) - 1) > 0 && string_is(target, path);
}

static char *mapping_link(pid_t pid, const struct code_map *map)
{
	return string_printf("/proc/%d/map_files/%llx-%llx", pid, map->start, map->end);
}

bool process_mapped_is_gone(pid_t pid, const struct code_map *map)
{
	autofree char *link = mapping_link(pid, map);
	struct stat status;

	/* Shared memory has such names. */
	if (string_after(map->path, "/dev/zero") || string_after(map->path, "/SYSV"))
		return false;
	return stat(link, &status) && (stat(map->path, &status) || status.st_ino != map->inode);
}

struct image *process_open_mapped(pid_t pid, const struct code_map *map)
{
	autofree char *root = string_printf("/proc/%d/root", pid);
	autofree char *program = string_printf("/proc/%d/exe", pid);
	autofree char *link = mapping_link(pid, map);
	autofree char *path = code_map_path(map);
	struct image *image = image_open_inode(root, map->path, map->inode) ?:
				      image_open_inode("", map->path, map->inode);

	if (image)
		return image;
	image = image_open_inode("", link, map->inode) ?: image_open_inode("", program, map->inode);
	if (image)
		rename_image(image, root, path);
	/* Some stacked file systems show a mapping and its file under different numbers. */
	else if (links_to(link, path))
		image_open(root, path, &image);
	else if (links_to(link, map->path) && !image_open("", link, &image))
		rename_image(image, root, path);
	return image;
}

bool processes_namespaced(struct stat *namespace)
{
	return !stat("/proc/self/ns/pid", namespace) && namespace->st_ino != FIRST_PID_NAMESPACE;
}
