// SPDX-License-Identifier: MIT
#include "consumerd/capture/held_files.h"

#include <unistd.h>

#include "common/base/file.h"
#include "common/proc/mapped_file.h"

#define HELD_MAX 512 /* past which files are opened only when they are needed */

static const struct held_file *find(const held_files *held, const struct code_map *map)
{
	autofree char *path = code_map_path(map);

	vector_for_each(file, held)
		if (file->inode == map->inode && string_is(file->path, path))
			return file;
	return NULL;
}

static void take_file(held_files *held, pid_t pid, int root, const struct code_map *map)
{
	autoimage struct image *image = NULL;

	if (!map->inode || held->count >= HELD_MAX || find(held, map))
		return;
	image = process_open_mapped(pid, map);
	if (image)
		*vector_add(held) = (struct held_file){ steal_fd(image->fd), map->inode,
							code_map_path(map), root };
}

static int take_root(held_files *held, pid_t pid)
{
	autofree char *path = string_printf("/proc/%d/root", pid);
	autoclose int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct stat status, known;

	if (fd < 0 || fstat(fd, &status) || held->count >= HELD_MAX)
		return -1;
	vector_for_each(file, held)
		if (!fstat(file->fd, &known) && known.st_dev == status.st_dev &&
		    known.st_ino == status.st_ino)
			return file->fd;
	*vector_add(held) = (struct held_file){ fd };
	return steal_fd(fd);
}

void held_take(held_files *held, const pid_list *processes)
{
	automaps struct code_maps maps = {};

	vector_for_each(pid, processes) {
		int root = take_root(held, *pid);

		process_read_maps(*pid, true, &maps);
		vector_for_each(map, &maps)
			take_file(held, *pid, root, map);
	}
}

void held_free(held_files *held)
{
	vector_for_each(file, held) {
		close(file->fd);
		free(file->path);
	}
	free(held->items);
	*held = (held_files){};
}

/* A file that was mapped after the others were taken. */
static struct image *open_under_roots(const held_files *held, const struct code_map *map)
{
	struct image *image = NULL;

	vector_for_each(root, held) {
		autofree char *path = string_printf("/proc/self/fd/%d", root->fd);

		if (!image && !root->path)
			image = image_open_inode(path, map->path, map->inode);
	}
	return image;
}

struct image *held_open_mapped(const held_files *held, pid_t pid, const struct code_map *map)
{
	const struct held_file *file = find(held, map);
	autofree char *root = file ? string_printf("/proc/self/fd/%d", file->root) : NULL;
	struct image *image;

	if (file && !image_reopen(file->fd, root, file->path, &image))
		return image;
	return process_open_mapped(pid, map) ?: open_under_roots(held, map);
}
