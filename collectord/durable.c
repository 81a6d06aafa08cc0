// SPDX-License-Identifier: MIT
#include "collectord/durable.h"

#include <sys/stat.h>
#include <unistd.h>

#define CACHED_TAIL (256 * KIB) /* for followers, and for the next append */

struct unsynced_path {
	bool has_grown;
	u64 synced_size; /* where the new bytes begin */
};

void unsynced_add(struct unsynced *unsynced, const char *path)
{
	map_enter(&unsynced->paths, path, strlen(path), sizeof(struct unsynced_path));
}

void unsynced_add_tail(struct unsynced *unsynced, const char *path, u64 size)
{
	struct unsynced_path *file = map_get_string(&unsynced->paths, path, struct unsynced_path);

	if (!file->has_grown)
		*file = (struct unsynced_path){ true, size };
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

/*
 * Nothing else may wait for a file's writes, as page_cache_drop() does: an error that has been seen
 * is not reported to a descriptor that is opened later.
 */
static int sync_path(int at, const char *path)
{
	autoclose int fd = open_to_sync(at, path);
	struct stat status;

	/* Some file systems cannot sync a folder, and say EINVAL. */
	if (fd < 0 || fdatasync(fd))
		return errno == ENOENT || errno == EINVAL ? 0 : -errno;
	if (!fstat(fd, &status) && (u64)status.st_size > CACHED_TAIL)
		posix_fadvise(fd, 0, status.st_size - CACHED_TAIL, POSIX_FADV_DONTNEED);
	return 0;
}

static void cut_tail(int at, const char *path, u64 size)
{
	autoclose int fd = openat(at, path, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0 ? errno != ENOENT : ftruncate(fd, size))
		complain("cannot cut '%s' back to what was synced: %s", path, strerror(errno));
}

/* With all writes under way before the first wait, the files share one commit of the journal. */
int unsynced_flush(struct unsynced *unsynced, int at)
{
	map_for_each(void, file, &unsynced->paths)
		start_writing(at, map_key(file).bytes);
	map_for_each(void, file, &unsynced->paths)
		unsynced->error = unsynced->error ?: sync_path(at, map_key(file).bytes);
	map_for_each(struct unsynced_path, file, &unsynced->paths)
		if (unsynced->error && file->has_grown)
			cut_tail(at, map_key(file).bytes, file->synced_size);
	map_free(&unsynced->paths);
	return unsynced->error;
}

int durable_replace(int folder, const char *name, const void *bytes, size_t size)
{
	autofree char *draft = string_printf(".%s.new", name);
	int error =
		file_replace(folder, draft, CTF_FILE_MODE, bytes, size) ?: sync_path(folder, draft);

	if (!error && renameat(folder, draft, folder, name))
		error = -errno;
	if (error)
		unlinkat(folder, draft, 0);
	error = error ?: sync_path(folder, ".");
	return error ? fail(error, "cannot write '%s': %s", name, strerror(-error)) : 0;
}
