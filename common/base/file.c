// SPDX-License-Identifier: MIT
#include "common/base/file.h"

#include <dlfcn.h>
#include <libgen.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/memory.h"

#define READ_SIZE 4096

int file_read(int at, const char *path, size_t limit, struct text *content)
{
	autoclose int fd = openat(at, path, O_RDONLY | O_CLOEXEC);

	content->length = 0;
	if (fd < 0)
		return fail_errno("cannot open '%s'", path);
	for (;;) {
		char *end = text_reserve(content, READ_SIZE);
		ssize_t got = read(fd, end, content->capacity - content->length - 1);

		if (got < 0 && errno == EINTR)
			continue;
		if (got < 0)
			return fail_errno("cannot read '%s'", path);
		end[got] = '\0';
		content->length += got;
		if (content->length > limit)
			return fail(-EFBIG, "'%s' is over the limit of %zu bytes", path, limit);
		if (!got)
			return 0;
	}
}

int writev_all(int fd, struct iovec *parts, int count)
{
	while (count) {
		ssize_t written = writev(fd, parts, count);

		if (written < 0 && errno == EINTR)
			continue;
		if (written < 0)
			return -errno;
		for (; count && (size_t)written >= parts->iov_len; parts++, count--)
			written -= parts->iov_len;
		if (count) {
			parts->iov_base = (char *)parts->iov_base + written;
			parts->iov_len -= written;
		}
	}
	return 0;
}

int write_all(int fd, const void *bytes, size_t size)
{
	struct iovec part = { (void *)bytes, size };

	return writev_all(fd, &part, 1);
}

int file_replace(int folder, const char *name, const void *bytes, size_t size)
{
	autofree char *draft = string_printf(".%s", name); /* readers pass over hidden files */
	autoclose int fd = -1;
	int error;

	unlinkat(folder, draft, 0);
	fd = openat(folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0640);
	error = fd < 0 ? -errno : write_all(fd, bytes, size);
	/* A plain rename over a file makes ext4 start writing it out, which takes milliseconds. */
	if (!error && renameat2(folder, draft, folder, name, RENAME_EXCHANGE) &&
	    renameat(folder, draft, folder, name))
		error = -errno;
	unlinkat(folder, draft, 0);
	return error ? fail(error, "cannot write '%s': %s", name, strerror(-error)) : 0;
}

int folder_make(int at, const char *path, mode_t mode)
{
	autofree char *parent = string_copy(path);
	int error;

	if (!mkdirat(at, path, mode) || errno == EEXIST)
		return 0;
	if (errno == ENOENT && strchr(path, '/')) {
		error = folder_make(at, dirname(parent), mode);
		if (error || !mkdirat(at, path, mode) || errno == EEXIST)
			return error;
	}
	return fail_errno("cannot make the folder '%s'", path);
}

static DIR *open_listing(int at, const char *path, int flags)
{
	int fd = openat(at, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | flags);

	return fd < 0 ? NULL : fdopendir(fd);
}

int folder_remove(int at, const char *path)
{
	autoclosedir DIR *folder = open_listing(at, path, O_NOFOLLOW);
	const char *name;

	while ((name = folder_next(folder)))
		folder_remove(dirfd(folder), name);
	if (unlinkat(at, path, folder ? AT_REMOVEDIR : 0) && errno != ENOENT)
		return fail_errno("cannot remove '%s'", path);
	return 0;
}

DIR *folder_open(int at, const char *path)
{
	return open_listing(at, path, 0);
}

const char *folder_next(DIR *folder)
{
	struct dirent *entry;

	while (folder && (entry = readdir(folder)))
		if (!string_is(entry->d_name, ".") && !string_is(entry->d_name, ".."))
			return entry->d_name;
	return NULL;
}

void cleanup_closedir(DIR **folder)
{
	if (*folder)
		closedir(*folder);
}

char *installed_path(const char *relative)
{
	static const char marker;
	struct link_map *self = NULL;
	autofree char *program = NULL;
	Dl_info unused;

	/* This code is either in a program in bin/ or in a library in lib/. */
	dladdr1(&marker, &unused, (void **)&self, RTLD_DL_LINKMAP);
	program = realpath(self && *self->l_name ? self->l_name : "/proc/self/exe", NULL);
	return string_printf("%s/%s", program ? dirname(dirname(program)) : "/usr", relative);
}
