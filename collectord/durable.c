// SPDX-License-Identifier: MIT
#include "collectord/durable.h"

#include <unistd.h>

void unsynced_add(struct unsynced *unsynced, const char *path)
{
	unsynced->paths = unsynced->paths ?: json_object();
	json_object_set_new_nocheck(unsynced->paths, path, json_null());
}

void unsynced_add_entry(struct unsynced *unsynced, const char *path)
{
	autofree char *part = string_copy(path);

	unsynced_add(unsynced, part);
	for (char *slash; (slash = strrchr(part, '/'));) {
		*slash = '\0';
		unsynced_add(unsynced, part);
	}
	unsynced_add(unsynced, ".");
}

static int open_to_sync(int at, const char *path)
{
	return openat(at, path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

static void start_writing(int at, const char *path)
{
	autoclose int fd = open_to_sync(at, path);

	if (fd >= 0)
		sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
}

/* Some file systems cannot sync a folder, and say EINVAL. */
static int sync_path(int at, const char *path)
{
	autoclose int fd = open_to_sync(at, path);

	return (fd < 0 || fdatasync(fd)) && errno != ENOENT && errno != EINVAL ? -errno : 0;
}

/* With all writes under way before the first wait, the files share one commit of the journal. */
int unsynced_flush(struct unsynced *unsynced, int at)
{
	const char *path;
	json_t *unused;
	int error = 0;

	json_object_foreach(unsynced->paths, path, unused)
		start_writing(at, path);
	json_object_foreach(unsynced->paths, path, unused)
		error = error ?: sync_path(at, path);
	if (!error)
		unsynced_free(unsynced);
	return error;
}

void unsynced_free(struct unsynced *unsynced)
{
	json_decref(steal(unsynced->paths));
}

int durable_replace(int folder, const char *name, const void *bytes, size_t size)
{
	autofree char *draft = string_printf(".%s.new", name);
	int error = file_replace(folder, draft, FILE_MODE, bytes, size) ?: sync_path(folder, draft);

	if (!error && renameat(folder, draft, folder, name))
		error = -errno;
	if (error)
		unlinkat(folder, draft, 0);
	error = error ?: sync_path(folder, ".");
	return error ? fail(error, "cannot write '%s': %s", name, strerror(-error)) : 0;
}
