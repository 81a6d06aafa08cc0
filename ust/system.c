// SPDX-License-Identifier: MIT
#include "ust/system.h"

#include <linux/futex.h>
#include <sys/auxv.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "core/shm.h"
#include "ust/arch.h"

#define UID_MAP_BYTES 340  /* ten lines */
#define OVERFLOW_UID 65534 /* how a user without a number here appears */
#define LOCK_TRIES 20

bool system_sealed;

long system_call6(long number, long a, long b, long c, long d, long e, long f)
{
	return system_sealed ? -EPERM : arch_system_call(number, a, b, c, d, e, f);
}

long system_map(void *at, size_t size, int protection, int flags, int fd)
{
	flags |= fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED;
	at = (void *)system_call(mmap, at, size, protection, flags, fd);
	/* A core dump would give every hole memory. */
	if ((long)at > 0 && fd >= 0)
		system_call(madvise, at, size, MADV_DONTDUMP);
	return (long)at;
}

int system_read(const char *path, char *text, size_t size)
{
	int fd = system_call(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return fd;
	text[max(system_call(read, fd, text, size - 1), 0)] = '\0';
	system_call(close, fd);
	return 0;
}

/* Each line of the map is: first inside, first outside, count. */
int system_users(struct user *self, struct user *root)
{
	u32 inside = system_call(geteuid, 0);
	char map[UID_MAP_BYTES];
	const char *at = map;
	int error = -EPERM;

	*self = (struct user){ inside, inside };
	*root = (struct user){ 0, 0 };
	/* Its user could read and write the rings of a program that has more rights than they. */
	if (getauxval(AT_SECURE) && inside && inside == system_call(getuid, 0))
		return -EPERM;
	if (system_read("/proc/self/uid_map", map, sizeof(map)))
		return 0;
	root->seen_as = OVERFLOW_UID;
	for (;;) {
		u64 first = wisp_take_number(&at), outside = wisp_take_number(&at);
		u64 count = wisp_take_number(&at);

		if (!count)
			return error;
		if (!outside)
			root->seen_as = first;
		if (inside - first < count) {
			self->uid = outside + (inside - first);
			error = 0;
		}
	}
}

int system_hold(int fd)
{
	struct stat status = {};

	/* Anyone can lock root's rules, so after a while go on without. */
	for (int try = 0;
	     try < LOCK_TRIES && system_call(flock, fd, LOCK_SH | LOCK_NB) == -EWOULDBLOCK; try++)
		system_call(sched_yield, 0);
	system_call(fstat, fd, &status);
	return status.st_nlink ? 0 : -ENOENT;
}

/* After a chroot or a mount, the same path leads to files that no daemon sees. */
static int check_place(struct stat *status)
{
	static u64 first_device;
	u64 known = 0;

	if (system_call(newfstatat, AT_FDCWD, WISP_SHM_ROOT, status, 0))
		return system_sealed ? -EPERM : -EXDEV;
	compare_and_swap(&first_device, &known, status->st_dev);
	return known && known != status->st_dev ? -EXDEV : 0;
}

static int check_owner(const char *path, struct stat *status, mode_t type, u32 uid)
{
	int error = system_call(newfstatat, AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);

	return error ?: (status->st_mode & S_IFMT) == type && status->st_uid == uid ? 0 : -EACCES;
}

/*
 * By path, since the program may have only one descriptor to spare. /dev/shm is sticky, so nobody
 * else can put another folder in the place of the one that was checked.
 */
int system_open(u64 tag, struct user user, const char *name, int flags)
{
	char path[WISP_SHM_PATH_MAX], *end = wisp_put_folder(path, tag, user.uid);
	struct stat status;
	int error = check_place(&status) ?: check_owner(path, &status, S_IFDIR, user.seen_as), fd;

	if (error == -ENOENT && flags & O_CREAT) {
		system_call(mkdirat, AT_FDCWD, path, wisp_folder_mode(user.uid));
		error = check_owner(path, &status, S_IFDIR, user.seen_as);
	}
	/* Here and below, the program's umask may have taken the user's own rights away. */
	if (!error && flags & O_CREAT && ~status.st_mode & S_IRWXU)
		system_call(fchmodat, AT_FDCWD, path, wisp_folder_mode(user.uid));
	wisp_put_string(wisp_put_string(end, "/"), name);
	if (!error && !(flags & O_CREAT))
		error = check_owner(path, &status, S_IFREG, user.seen_as);
	if (error)
		return error;
	fd = system_call(openat, AT_FDCWD, path, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
	if (fd >= 0 && (system_call(fstat, fd, &status) || status.st_uid != user.seen_as)) {
		system_call(close, fd);
		return -EACCES;
	}
	if (fd >= 0 && flags & O_CREAT && ~status.st_mode & 0600)
		system_call(fchmod, fd, 0600);
	return fd;
}

int system_size(int fd, u64 size, u64 backed)
{
	struct rlimit limit = {};
	struct stat status = {};

	system_call(fstat, fd, &status);
	if ((u64)status.st_size >= size)
		return 0;
	/* Going past the limit would raise SIGXFSZ. */
	system_call(prlimit64, 0, RLIMIT_FSIZE, NULL, &limit);
	if (limit.rlim_cur < size)
		return -EFBIG;
	return system_call(fallocate, fd, 0, 0, backed) ?: system_call(ftruncate, fd, size);
}

int system_populate(void *start, size_t size)
{
	uintptr_t page_size = getauxval(AT_PAGESZ);
	uintptr_t page = (uintptr_t)start & -page_size, end = (uintptr_t)start + size;
	long error = system_call(madvise, page, end - page, MADV_POPULATE_WRITE);

	/* Before Linux 5.14, have the kernel touch each page: it gets EFAULT where we would die. */
	if (error == -EINVAL)
		for (error = 0; page < end && error >= 0; page += page_size)
			error = system_call(futex, page, FUTEX_WAKE, 0);
	return error == -EFAULT ? -ENOSPC : min(error, 0);
}
