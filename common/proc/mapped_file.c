// SPDX-License-Identifier: MIT
#include "common/proc/mapped_file.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/text.h"

#define DELETED_MARK " (deleted)"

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
