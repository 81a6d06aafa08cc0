// SPDX-License-Identifier: MIT
#include "common/base/path.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/memory.h"
#include "common/base/units.h"

#define LINKS_MAX 40
#define NAME_BYTES_MAX 200 /* leaves room for a date or a number after it */

struct path_walk {
	const char *whole;
	mode_t mode;
	uid_t trusted;
	int links;
};

static int walk_path(struct path_walk *walk, int at, const char *path);

static int walk_name(struct path_walk *walk, int at, const char *name)
{
	autoclose int fd = openat(at, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	char target[PATH_MAX] = {};
	struct stat status;

	if (fd < 0 && errno == ENOENT && walk->mode &&
	    (!mkdirat(at, name, walk->mode) || errno == EEXIST))
		fd = openat(at, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0 || fstat(fd, &status))
		return fail_errno("cannot %s the folder '%s'", walk->mode ? "make" : "open",
				  walk->whole);
	if (!S_ISLNK(status.st_mode))
		return steal_fd(fd);
	if (walk->trusted == NO_LINKS || (status.st_uid && status.st_uid != walk->trusted) ||
	    ++walk->links > LINKS_MAX || readlinkat(fd, "", target, sizeof(target) - 1) < 0)
		return fail(-ELOOP,
			    "'%s' leads through '%s', a link of user %u; name the real folder",
			    walk->whole, name, status.st_uid);
	return walk_path(walk, at, target);
}

static int walk_path(struct path_walk *walk, int at, const char *path)
{
	autofree char *names = string_copy(path);
	autoclose int fd = walk_name(walk, at, *path == '/' ? "/" : ".");
	char *rest = names, *name;

	while (fd >= 0 && (name = strtok_r(NULL, "/", &rest))) {
		autoclose int parent = fd;

		fd = walk_name(walk, parent, name);
	}
	return steal_fd(fd);
}

int path_open_folder(int at, const char *path, mode_t mode, uid_t trusted)
{
	struct path_walk walk = { path, mode, trusted };
	autoclose int found = walk_path(&walk, at, path);
	int fd;

	if (found < 0)
		return found;
	fd = openat(found, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? fail_errno("cannot open the folder '%s'", path) : fd;
}

int path_check_name(const char *what, const char *name)
{
	if (!*name || strlen(name) > NAME_BYTES_MAX)
		return fail(-EINVAL, "the %s '%.60s' must have 1 to %d bytes", what, name,
			    NAME_BYTES_MAX);
	if (*name == '.' || strchr(name, '/'))
		return fail(-EINVAL,
			    "the %s '%s' names a file, so it cannot have '/' or start with '.'",
			    what, name);
	for (const char *at = name; *at; at++)
		if ((u8)*at < ' ' || *at == 0x7f)
			return fail(-EINVAL, "the %s '%s' cannot have a control character", what,
				    name);
	return 0;
}

char *path_parent(const char *path)
{
	return strndup(path, (strrchr(path, '/') ?: path) - path);
}

const char *path_last_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

char *path_absolute(const char *path)
{
	autofree char *here = *path == '/' ? NULL : getcwd(NULL, 0);

	return here ? string_printf("%s/%s", here, path) : string_copy(path);
}

static int check_runnable(const char *path)
{
	struct stat status;

	if (stat(path, &status) || access(path, X_OK))
		return -errno;
	return S_ISREG(status.st_mode) ? 0 : -EACCES;
}

int path_find_program(const char *name, char **program)
{
	const char *search = getenv("PATH") ?: "/usr/bin:/bin";
	autofree char *folders = string_copy(strchr(name, '/') ? "" : search);
	char *rest = folders, *folder;
	int reason = -ENOENT;

	while ((folder = strsep(&rest, ":"))) {
		autofree char *path = string_printf("%s%s%s", folder, *folder ? "/" : "", name);
		int error = check_runnable(path);

		if (!error) {
			*program = path_absolute(path);
			return 0;
		}
		if (error == -EACCES)
			reason = error;
	}
	return fail(reason, "cannot run '%s': %s", name,
		    reason == -ENOENT ? "there is no such command" : "it is not executable");
}

char *path_date(void)
{
	return string_copy(show_local_time("%Y%m%d-%H%M%S", now_ns(CLOCK_REALTIME)).text);
}
