// SPDX-License-Identifier: MIT
#include "common/base/file.h"

#include <dlfcn.h>
#include <libgen.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/path.h"
#include "common/base/units.h"

#define READ_SIZE 4096

bool file_exists(int at, const char *path)
{
	return !fstatat(at, path, &(struct stat){}, AT_SYMLINK_NOFOLLOW);
}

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

struct file_line file_read_line(int at, const char *path_format, ...)
{
	autotext struct text path = {}, content = {};
	struct file_line line = {};

	text_add_arguments(&path, path_format);
	if (!file_read(at, path.bytes, 64 * KIB, &content))
		sscanf(content.bytes, "%4095[^\n]", line.text);
	return line;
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

/* A plain rename over a file makes ext4 start writing it out, which takes milliseconds. */
static int put_in_place(int at, const char *draft, const char *path)
{
	struct stat old;

	if (!fstatat(at, path, &old, AT_SYMLINK_NOFOLLOW) && !S_ISDIR(old.st_mode) &&
	    !renameat2(at, draft, at, path, RENAME_EXCHANGE))
		return 0;
	return renameat(at, draft, at, path) ? -errno : 0;
}

/* The draft is hidden, so readers pass over it, and each thread has its own. */
int file_replace(int at, const char *path, mode_t mode, const void *bytes, size_t size)
{
	const char *name = path_last_name(path);
	autofree char *draft =
		string_printf("%.*s.%s.%d", (int)(name - path), path, name, gettid());
	autoclose int fd = -1;
	int error;

	unlinkat(at, draft, 0);
	fd = openat(at, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	error = fd < 0 ? -errno : write_all(fd, bytes, size) ?: put_in_place(at, draft, path);
	unlinkat(at, draft, 0);
	return error ? fail(error, "cannot write '%s': %s", path, strerror(-error)) : 0;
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

long folder_count(int at, const char *path)
{
	autoclosedir DIR *folder = folder_open(at, path);
	long count = 0;

	while (folder_next(folder))
		count++;
	return folder ? count : -errno;
}

static char *installation(void)
{
	static const char marker;
	struct link_map *self = NULL;
	autofree char *file = NULL;
	Dl_info unused;
	char *folder;

	/* This code is in a program in bin/, or in a library in lib/, lib64/ or lib/TRIPLET/. */
	dladdr1(&marker, &unused, (void **)&self, RTLD_DL_LINKMAP);
	file = realpath(self && *self->l_name ? self->l_name : "/proc/self/exe", NULL);
	if (!file)
		return string_copy("/usr");
	folder = dirname(file);
	if (string_is(strrchr(folder, '/'), "/" WISP_TRIPLET))
		folder = dirname(folder);
	return string_copy(dirname(folder));
}

char *installed_path(const char *relative)
{
	static const char *const other_libs[] = { "lib/" WISP_TRIPLET, "lib64" };
	const char *in_lib = string_after(relative, "lib/");
	autofree char *prefix = installation();

	for (size_t i = 0; in_lib && i < ARRAY_SIZE(other_libs); i++) {
		autofree char *path = string_printf("%s/%s/%s", prefix, other_libs[i], in_lib);

		if (!access(path, F_OK))
			return steal(path);
	}
	return string_printf("%s/%s", prefix, relative);
}
